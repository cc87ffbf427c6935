# Live cameras. The gallery is a file beside this one, live.gallery.
cameras:
  lobby:
    source: rtsp://lobby.example:554/sub
    username: viewer
    password: ${CAMERA_PASSWORD}
    privacy_masks: [[[0, 0], [0.2, 0], [0.2, 0.4]]]
  dock:
    source: rtsp://nvr.example:554/mosaic
    crop: [0.5, 0, 1, 0.5]          # one quarter of a recorder's mosaic
  desk:
    source: 0                       # the first local camera
