"""The fuzz target for expressions: any text is refused at a place, fails with a Failure, or gives JSON."""

SEEDS = [
    b"sum(f.size for f in steps.ls.output.files if f.ok and f.name.endswith('.log')) > inputs.n ** 2",
    b"a ${{ {k: [v, -v // 2] for k, v in inputs.sizes.items()} }} b ${{ '}}' }}",
    b'f"{inputs.x:>8.2f} {default(item.rows[1].a, null)}" + "{} {a}".format(1, a=[true])',
    b"sorted(steps['ls'].output.files, key=lambda f: (f.ok, version('1.2rc1')), reverse=true)[0:1]",
    b"max(zip(inputs.ns, inputs.words), default=0) if exists(item.one) else {**item, 'a': [*range(3)]}",
    b"capture('(a+),(b)', inputs.s) != null or 1 < item.one <= 3 or not item.text in lines(inputs.token)",
    b"[join_path('/a', file_stem(inputs.s)), add_days('2027-01-02', 3), json(to_json(item, indent=1))]",
    b"', '.join(str(i) for i, w in enumerate(unique(inputs.s.strip().split(',')))).center(9).replace('a', '')",
]


def expression(data):
    from tests.workflow.expressions.world import outcome

    from fishtools.workflow.expressions.scanning import Located, scan

    text = data.decode("utf-8", "surrogateescape")
    outcome(text)
    parts = scan(text)
    if isinstance(parts, Located):
        assert 0 <= parts.offset < len(text)
        return
    assert "".join(part if isinstance(part, str) else text[part.start : part.end] for part in parts) == text
    for part in parts:
        if not isinstance(part, str):
            assert text.startswith(part.text, part.offset)
            outcome(part.text)
