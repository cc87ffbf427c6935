"""Training ResNet50TP."""
