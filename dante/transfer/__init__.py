"""Moving releases between machines: publishing them, and downloading them."""
