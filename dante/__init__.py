"""DANTE"""
