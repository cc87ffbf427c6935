# A warehouse with three cameras: four rules, and who hears of each.
timezone: Europe/Berlin
cameras:
  dock:
    source: rtsp://dock.example/sub
    rotate: 90
    zones:
      gate: [[0.8, 0], [1, 0], [1, 1], [0.8, 1]]
  corridor:
    source: rtsp://corridor.example/sub
    zones:
      office-door: [[0, 0.6], [0.3, 0.6], [0.3, 1], [0, 1]]
  lobby: rtsp://lobby.example/sub
rules:
  after-hours: {enters: dock/gate, hours: 22:00-06:00, cooldown: 5m}
  loitering: {dwells: site, for: 10m}
  dock-to-office: {route: [dock, corridor/office-door], within: 10m}
  crowded: {occupancy: lobby, above: 12}
alerts:
  # Home Assistant gets everything, with occupancy and the latest alert's picture.
  - url: mqtt://broker.example
    username: reid
    password: ${MQTT_PASSWORD}
    pictures: true
  # The guard's phone gets two of the rules.
  - url: ntfys://ntfy.example/warehouse
    rules: [after-hours, dock-to-office]
    pictures: true
