"""Seeded detector noise, glitch waveforms and files in GWOSC's format."""
