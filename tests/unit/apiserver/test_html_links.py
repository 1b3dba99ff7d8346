from kubekit.apiserver.html_links import with_links_under

PAGE = b"""<a href="/a">href="/b"</a><IMG SRC=/c><a href='//other/d'><a href="e"><a href="/p/f"> 1 < 2"""
RELINKED = (
    b"""<a href="/p/a">href="/b"</a><IMG SRC=/p/c><a href='//other/d'><a href="e"><a href="/p/f"> 1 < 2"""
)


async def test_links_to_the_root_get_the_prefix_wherever_the_page_is_cut():
    async def chunks(cut):
        yield PAGE[:cut]
        yield PAGE[cut:]

    for cut in range(len(PAGE)):
        assert b"".join([chunk async for chunk in with_links_under("/p", chunks(cut))]) == RELINKED
