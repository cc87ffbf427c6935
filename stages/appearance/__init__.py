"""Appearance features: ResNet50TP, any ONNX model, and wLOMO + GOG."""
