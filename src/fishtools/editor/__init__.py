"""Drafts and forms. Everything here is JSON in and JSON out, so that a UI only draws."""
