"""Move releases between machines, by publishing and downloading them."""
