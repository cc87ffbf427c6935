"""wLOMO and GOG: appearance features that need no trained weights."""

from stages.appearance.handcrafted.descriptors import Descriptor
from stages.appearance.handcrafted.embedder import WlomoGogEmbedder

__all__ = ["Descriptor", "WlomoGogEmbedder"]
