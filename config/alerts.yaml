# Live cameras whose alerts go to three receivers, each with its own filters.
timezone: Europe/Berlin
cameras:
  lobby:
    source: rtsp://lobby.example:554/sub
    zones:
      door: [[0, 0.5], [0.3, 0.5], [0.3, 1], [0, 1]]
  dock: rtsp://dock.example:554/sub
alerts:
  - url: mqtt://broker.example
    username: reid
    password: ${MQTT_PASSWORD}
  - url: https://hooks.example/reid
    secret: ${WEBHOOK_SECRET}
    types: [handoff, watchlist, correction]
    zones: [door]
    hours: 22:00-06:00
    cooldown: 5m
  - url: redis://localhost:6379/1
