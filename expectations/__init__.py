"""These Great Expectations suites check each shard's strain and each catalogue."""

import os

os.environ["GX_ANALYTICS_ENABLED"] = "false"
