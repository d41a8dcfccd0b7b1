"""Where is it, and what does it look like?"""
