"""Scoring how random a string looks, compared with words, identifiers, paths and numbers."""

from functools import cache

# Pairs of letters by their frequency in Python's standard library, code and comments alike.
# These 150 are 82% of all pairs there.
_COMMON = """
ab ac ad ag ai al am an ap ar as at ba be bl ca ce ch ck cl co cr ct da de di do ds ea ec ed ee
ef el em en ep er es et ev ex ff fi fo fr ge ha he hi ho ia ic id ie if ig il im in io ir is it
iv iz ke la le li ll lo ls lt ly ma me mi mo mp na nc nd ne ng ni no ns nt oc od ol om on op or
os ot ou ow pa pe pi pl po pp pr pt qu ra re rg ri rm rn ro rr rs rt sc se sh si so sp ss st su
ta te th ti to tr ts tt tu ty ue ul um un up ur us ut va ve wi ze
"""
# The next 150 are 15%, which leaves 3% for the other 376.
_OCCASIONAL = """
af ak au av aw ax ay bc bi bj bo br bs bu by cc ci cm cs cu dd dl dr dt du eb eg ei ek eo eq ew
ey fa fe fl fs ft fu ga gh gi gl gn go gr gs gu hr ht hu ib ip ix je ju ka ki kl ks kw lc ld lf
ln lp lu mb md mm ms mt mu nf nk nl nn np nu nv ny oa ob of og oi ok oo ov pd ph ps pu py rc rd
rf rk rl rp ru rv rw ry sa sg sk sl sm sn sr sw sy tc td tf tl tm tn tp tw ua ub uc ud uf ug ui
vi vo wa we wh wn wo wr ws xa xc xe xi xp xt ye yi yn yp ys yt zi
"""
_PASSWORD_SYMBOLS = "!@#$%^&*+?~"
_JOINERS = "-_./:"


def randomness(value: str) -> float:
    """Evidence that it is random, summed over each pair of adjacent characters.

    Random letters and digits score about one a character. Words, and names made of words, score
    below zero. Shannon entropy cannot tell the two apart at the length of a password.
    """
    return sum(map(_pair_score, value, value[1:])) if value.isascii() else 0


@cache
def _pair_score(first: str, second: str) -> float:
    pair = first + second
    if pair.isalnum() and ord(second) == ord(first) + 1:
        return -0.5  # As in an alphabet.
    if pair.isalpha():
        if first.islower() and second.isupper():
            return 1.5
        if first == second and pair.lower() not in _COMMON:
            return 0
        if pair.lower() in _COMMON:
            return -1.25 if second.islower() else -0.5
        return 0 if pair.lower() in _OCCASIONAL else 1.5
    if pair.isalnum():
        return 0.1 if pair.isdigit() else 1.25
    if " " in pair:
        return -2
    if first == second:
        return 0
    if first in _PASSWORD_SYMBOLS or second in _PASSWORD_SYMBOLS:
        return 1
    return -0.25 if first in _JOINERS or second in _JOINERS else 0.5
