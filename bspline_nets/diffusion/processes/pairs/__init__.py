"""Processes that are given by a pair of formulas, for m and sigma.

Such formulas often cancel in float64. For example, ``sqrt(1 - exp(-2*t))`` has four correct digits at t = 1e-12. So
they are only ever evaluated in ball arithmetic, with as many bits as they need (`exact`). That is too slow for a
million times, so the results are kept as polynomial pieces (`table`). `proof` shows that sigma / m increases, and
`process` puts these together.
"""
