"""Xiangqi: board, rules, notations and playouts."""
