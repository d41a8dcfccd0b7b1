"""This is the `dante` command. Commands import what they need when called, so help is instant."""
