"""Great Expectations suites, and the code that runs them."""

import os

os.environ["GX_ANALYTICS_ENABLED"] = "false"
