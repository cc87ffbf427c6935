# Live cameras with the gallery in Redis. Give that server `appendonly yes` and `maxmemory-policy noeviction`.
x-login: &login
  username: viewer
  password: ${CAMERA_PASSWORD}
cameras:
  lobby: {<<: *login, source: "rtsp://lobby.example:554/sub"}
  dock: {<<: *login, source: "rtsp://dock.example:554/sub"}
links:
  - {between: [lobby, dock], min_seconds: 8, max_seconds: 120}
gallery:
  url: redis://:${REDIS_PASSWORD}@localhost:6379/0
  retention: 7d
