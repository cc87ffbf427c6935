# A replay of recorder exports. Relative paths start at this file.
cameras:
  lobby:
    source: exports/lobby.mp4
    start_time: 2026-03-01T08:30:00+01:00
  dock:
    source: exports/dock            # consecutive files, such as ch02_01.03.2026_083004.mp4
    start_pattern: "%d.%m.%Y_%H%M%S"
    timezone: Europe/Berlin
    clock_offset: -90s              # this recorder runs a minute and a half fast
  yard:
    source: exports/yard/*.jpg
    start_time: 2026-03-01T08:30:00+01:00
    fps: 12
links:
  - {between: [lobby, dock], min_seconds: 8, max_seconds: 120}
  - {between: [dock, yard], overlap: true}
