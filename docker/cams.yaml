cameras:
  lobby:
    source: rtsp://lobby.example:554/sub
    username: viewer
    password: ${CAMERA_PASSWORD}
gallery: {url: "redis://redis:6379/0"}
# This is the container's own network. compose.yaml publishes the port on the host's loopback only.
console: {host: 0.0.0.0, port: 8750}
