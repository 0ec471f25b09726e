"""When the app collects its garbage."""

import gc
import weakref

from tests.support.builders import entries, save
from tests.support.screen import watching
from tsmon.ui import session


async def test_a_closed_page_is_freed_once_the_keys_rest(tmp_path, monkeypatch, request):
    save(tmp_path, entries(100))
    request.addfinalizer(gc.enable)
    gc.disable()
    monkeypatch.setattr(session, "_STILL_SECONDS", 3600)
    async with watching(tmp_path) as screen:
        await screen.press("c")
        page = weakref.ref(screen.app.screen)
        await screen.press("escape", "j")
        screen.app._tick()
        assert page() is not None

        monkeypatch.setattr(session, "_STILL_SECONDS", 0)
        await screen.press("j")
        screen.app._tick()
        assert page() is None
