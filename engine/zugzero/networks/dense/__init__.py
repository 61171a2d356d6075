"""The dense networks: an MLP or a ResNet, with optional MuZero dynamics."""
