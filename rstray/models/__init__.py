"""The network in torch: encoder, heads, storage and export."""
