import contextlib
import math
import random

import pytest

from cinn_like.replay._lines import Line, distinct, read_lines
from cinn_like.replay._refusals import Malformed
from cinn_like.replay._syntax import MAX_LENGTH, MAX_NESTING, Call, DTypeName, Tensor, parse

_LEAVES = [
    ("None", None),
    ("True", True),
    ("-3", -3),
    ("5.", 5.0),
    ("1e-05", 1e-5),
    ("-math.inf", -math.inf),
    ("Ellipsis", ...),
    ("1.5+2.5j", 1.5 + 2.5j),
    ("slice(None,3,-1)", slice(None, 3, -1)),
    ("Dtype(int32)", DTypeName("int32")),
    ("type(numpy.float32)", DTypeName("float32")),
    ('"list[ # ., Place(cpu) )"', "list[ # ., Place(cpu) )"),
    ('Tensor([0, 3],"bool")', Tensor((0, 3), "bool")),
    ('Tensor(paddle.Size([2]),"int8",place=Place(gpu:0),strides=[1])', Tensor((2,), "int8")),
]


def drawn_value(rng, depth=0):
    if depth == 3 or rng.random() < 0.6:
        return rng.choice(_LEAVES)
    items = [drawn_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    form, kind = rng.choice([("list[{}]", list), ("tuple({})", tuple)])
    return form.format("".join(f"{text}," for text, _ in items)), kind(value for _, value in items)


def drawn_line(rng):
    args = [drawn_value(rng) for _ in range(rng.randrange(3))]
    kwargs = {name: drawn_value(rng) for name in rng.sample(["axis", "x", "list"], rng.randrange(3))}
    written = [text for text, _ in args] + [f"{name}={text}" for name, (text, _) in kwargs.items()]
    call = Call("paddle.f", tuple(value for _, value in args), {name: value for name, (_, value) in kwargs.items()})
    return f"paddle.f({''.join(f'{text}, ' for text in written)})", call


def test_a_drawn_line_parses_to_the_call_that_it_was_written_from():
    rng = random.Random(0)
    for text, call in (drawn_line(rng) for _ in range(1000)):
        assert parse(Line.of(text).text) == call, text


def test_a_damaged_line_is_a_call_or_malformed():
    rng, parsed = random.Random(1), 0
    for _ in range(3000):
        text = drawn_line(rng)[0]
        start = rng.randrange(len(text))
        damaged = text[:start] + rng.choice([*"()[]{},.'\"\\*=-\0\t é", ""]) + text[start + rng.randrange(3) :]
        with contextlib.suppress(Malformed):
            parsed += isinstance(parse(Line.of(damaged).text), Call)
    assert 0 < parsed < 1500


@pytest.mark.parametrize("form", ["paddle.abs({})", "paddle.abs(x={})", "paddle.abs(list[{},])", "{}"])
def test_no_line_is_evaluated(tmp_path, form):
    with pytest.raises(Malformed):
        parse(form.format(f"open('{tmp_path}/made', 'w')"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("1," * MAX_LENGTH, "longer than"),
        ("list[" * MAX_NESTING + "]" * MAX_NESTING, "nested more than"),
        ("-" * 50_000 + "1", "nested too deeply"),
        ("9**9**9", "is not a value"),
        ('Tensor([-1],"bool")', "none negative"),
        ("axis=1, axis=2", "only once"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_its_cause(arguments, cause):
    with pytest.raises(Malformed, match=cause):
        parse(f"paddle.abs({arguments})")


def test_a_file_as_users_save_it_gives_the_lines_of_a_clean_one(tmp_path):
    first, second = 'paddle.abs(Tensor([2, 3],"int32"), )', 'paddle.exp(Tensor([],"float32"), name="a # b", )'
    spaced = 'paddle.abs( Tensor([2,3], "int32") )'
    (tmp_path / "clean").write_text(f"{first}\n{second}\n")
    messy = f"# calls\n\n  {first}  # why\n{spaced}\n\t{second}\n \n{first}"
    (tmp_path / "messy").write_text(messy, encoding="utf-8-sig", newline="\r\n")
    clean, saved = ([(x.id, x.text) for x in distinct(read_lines(tmp_path / name))] for name in ("clean", "messy"))
    assert saved == clean and len(clean) == 2


def test_a_line_that_is_too_long_costs_only_itself(tmp_path):
    (tmp_path / "lines").write_text(f"paddle.abs({'1,' * 5 * MAX_LENGTH})\npaddle.abs()\n")
    long, short = read_lines(tmp_path / "lines")
    assert (len(long.text), short.text, short.origin) == (MAX_LENGTH + 1, "paddle.abs()", f"{tmp_path / 'lines'}:2")
