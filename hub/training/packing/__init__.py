"""Packs documents into rows of one length."""
