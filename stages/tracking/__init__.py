"""Following people within one camera, and gathering the evidence from each track."""
