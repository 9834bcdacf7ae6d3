"""Seeded damage to a text. Most of it swaps like for like, so that many results get past the parser."""

import re

_TOKEN = re.compile(r'"[^"\n]*"|[%@^#!]?[A-Za-z_][\w.]*|%\d+|-?\d+(?:\.\d+(?:e[-+]?\d+)?)?|->|\S')
_SCALAR = re.compile(r"(?:(?<=\dx)|(?<=\?x)|\b)(?:bf16|f\d+|[su]?i\d+|index)\b")
_SHAPED = re.compile(r"\b(?:tensor|memref)<[^<>]*>")
_DIMENSION = re.compile(r"(?<=[<x])(?:\d+|\?)x")
_NUMBER = re.compile(r"(?<![\w%.#])-?\d+(?:\.\d+(?:e[-+]?\d+)?)?(?![\w.])")
_VALUE = re.compile(r"%\w+")
_OP = re.compile(r"\b[a-z]+\.\w+")
_LIST = re.compile(r"\[[^][\n]*\]|\([^()\n]*\)|\{[^{}\n]*\}")
_ITEM = re.compile(r", [^,()\[\]{}<>\n]+(?:<[^<>]*>|\[[^][]*\])?")

NUMBERS = ["0", "1", "-1", "2", "3", "-3", "7", "64", "0.5", "1.0e400", "2147483648", "9223372036854775807", "9" * 30]
SCALARS = ["i1", "i8", "ui8", "i32", "i64", "i128", "index", "f16", "bf16", "f32", "f64", "f80", "complex<f32>"]
SHAPED = ["tensor<f32>", "tensor<*xf32>", "tensor<0xi32>", "memref<f32>", "memref<?xi32>", "f32", "tuple<>", "!a.b"]
DIMENSIONS = ["", "0x", "1x", "?x", "3x", "2x2x", "99999999999x"]
STRAYS = [*"(){}[]<>,:=-*?\"'\\#%@.;|\0\u00a0\u201c\u00e9\n", "->", "true", "unit", '""', "[]", "{}", "None", "_"]


def mutated(text, rng, ops=()):
    """The text after one to three changes. `ops` are names that may replace others of their dialect."""

    def sibling(name):
        return rng.choice([op for op in ops if op.partition(".")[0] == name.partition(".")[0]] or [name])

    def another(pattern):
        return lambda old: rng.choice(pattern.findall(text))

    changes = [
        (_NUMBER, lambda old: rng.choice(NUMBERS)),
        (_NUMBER, lambda old: rng.choice(NUMBERS[:6])),
        (_SCALAR, lambda old: rng.choice(SCALARS)),
        (_SHAPED, lambda old: rng.choice(SHAPED)),
        (_DIMENSION, lambda old: rng.choice(DIMENSIONS)),
        (_VALUE, another(_VALUE)),
        (_OP, sibling),
        (_LIST, lambda old: old[0] + old[-1]),
        (_ITEM, lambda old: old * rng.choice([0, 2])),
        (_TOKEN, another(_TOKEN)),
        (_TOKEN, lambda old: rng.choice(["", old]) + rng.choice(["", *STRAYS])),
        (re.compile(".*\n"), lambda old: old * rng.choice([0, 2])),
    ]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        pattern, change = rng.choice(changes)
        if matches := list(pattern.finditer(text)):
            found = rng.choice(matches)
            new = change(found[0])
            if pattern in (_SCALAR, _SHAPED, _DIMENSION) and rng.random() < 0.8:  # Types must agree to verify.
                text = pattern.sub(lambda other, old=found[0], new=new: new if other[0] == old else other[0], text)
            else:
                text = text[: found.start()] + new + text[found.end() :]
    return text
