"""What a program may do with a listing."""


def test_changing_a_listing_does_not_change_the_next_one(fst):
    fst.write("workflows/top.yaml", "tags: [one]\nsteps: [{ std:set: 1 }]")

    async def tags_after_a_change(app):
        app.workflows()[0]["tags"].append("mine")
        return app.workflows()[0]["tags"]

    assert fst.wait(tags_after_a_change) == ["one"]
