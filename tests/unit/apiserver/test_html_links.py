import gzip

from kubekit.apiserver.html_links import unzipped, with_links_under

PAGE = b"""<a href="/a">href="/b"</a><IMG SRC=/c><a href='//other/d'><a href="e"><a href="/p/f"> 1 < 2"""
RELINKED = (
    b"""<a href="/p/a">href="/b"</a><IMG SRC=/p/c><a href='//other/d'><a href="e"><a href="/p/f"> 1 < 2"""
)


async def test_links_to_the_root_get_the_prefix_wherever_the_page_is_cut():
    async def chunks(cut):
        yield PAGE[:cut]
        yield PAGE[cut:]

    for cut in range(len(PAGE)):
        assert b"".join([chunk async for chunk in with_links_under("/p", "pod:81", chunks(cut))]) == RELINKED


async def test_a_zipped_page_is_read_in_small_pieces_and_links_to_its_own_host_get_the_prefix():
    async def zipped():
        yield gzip.compress(b" " * 500_000 + b'<a href="http://pod:81/a"><a href="http://pod:810/b">')

    pieces = [piece async for piece in with_links_under("/p", "pod:81", unzipped(zipped()))]
    assert b"".join(pieces) == b" " * 500_000 + b'<a href="/p/a"><a href="http://pod:810/b">'
    assert max(map(len, pieces)) < 100_000
