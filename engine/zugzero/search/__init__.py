"""Monte Carlo tree search. Knows no particular game or net."""
