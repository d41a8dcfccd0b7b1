"""The Gravitational Wave Open Science Center as a source: discovery, downloads and their cache."""
