"""Pretrained networks. Nothing here imports torch until a sample must really be encoded."""
