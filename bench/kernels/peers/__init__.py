"""Each peer is a program that speaks the protocol in contenders.py."""
