"""Standard errors that hold under unequal spread, clusters or autocorrelation.

A row's score is its whitened columns times its weight and residual. Each kind of error is a sum
of products of scores, which is the middle of the sandwich.
"""
