"""Which events look alike?"""
