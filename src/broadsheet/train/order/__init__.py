"""Train `order.npz`, the model that orders regions, finds articles and links them across pages."""
