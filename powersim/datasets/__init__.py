"""Studies, and the datasets made from them."""
