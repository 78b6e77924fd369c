"""The review desk in Chromium. Each test checks what is stored as well as what is displayed."""

import pytest
from browser import launch_chromium
from browser_helpers import open_review_tab
from cli_helpers import run_cli_in_process, wait_until
from playwright.sync_api import expect
from review_helpers import copy_output, find_region, read_courier, read_output_file, start_review_server

import broadsheet
from broadsheet.model import Kind
from broadsheet.model.page import ReviewState


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def courier_output(tmp_path_factory):
    return read_courier(tmp_path_factory.mktemp("courier"))


@pytest.fixture(scope="module")
def served_output(courier_output, tmp_path_factory):
    return copy_output(courier_output, tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def server(served_output):
    with start_review_server(served_output) as server:
        yield server


@pytest.fixture
def tab(browser, server, served_output):
    for path in served_output.rglob("*.corrections"):
        path.unlink()
    with open_review_tab(browser, server.url, served_output) as tab:
        yield tab


def test_selection_is_synchronized_between_viewer_and_text_panel(tab):
    tab.page.wait_for_selector("#viewer[data-loaded-page]")
    expect(tab.page.locator("#missing-scan")).to_be_hidden()
    tab.locate_outline("THE AUTUMN").click()
    expect(tab.page.locator(".region.selected")).to_contain_text("THE AUTUMN FAIR")
    tab.select_region("strong wind")
    expect(tab.locate_outline("strong wind")).to_contain_class("selected")


def test_articles_have_distinct_colors_and_a_reading_path(tab):
    colors = {tab.locate_outline(text).get_attribute("stroke") for text in ("strong wind", "THE AUTUMN")}
    assert len(colors) == 2
    assert tab.page.locator("path.reading-path").count() == sum(len(part) - 1 for part in tab.load_stored_order())


def test_move_split_and_merge_change_the_stored_order(tab):
    gale, fair = tab.load_stored_order()
    tab.select_region("strong wind")
    tab.press_keys("Alt+ArrowUp")
    assert tab.load_stored_order() == [[gale[1], gale[0], *gale[2:]], fair]
    tab.click_button("Later")
    tab.press_keys("s")
    assert tab.load_stored_order() == [gale[:1], gale[1:], fair]
    tab.press_keys("Alt+Shift+ArrowDown")
    assert tab.load_stored_order() == [gale[:1], fair, gale[1:]]
    tab.press_keys("Control+z")
    tab.click_button("Merge")
    assert tab.load_stored_order() == [gale, fair]


def test_drag_and_drop_can_be_undone_and_redone(tab):
    gale, fair = tab.load_stored_order()
    expected = [[fair[0], *gale], fair[1:]]
    tab.locate_block("THE AUTUMN").drag_to(tab.locate_block("GALE ON"), target_position={"x": 60, "y": 3})
    tab.wait_until_idle()
    assert tab.load_stored_order() == expected
    tab.click_button("Undo")
    assert tab.load_stored_order() == [gale, fair]
    tab.press_keys("Control+y")
    assert tab.load_stored_order() == expected


def test_setting_the_next_region_moves_the_rest_of_its_article(tab):
    gale, fair = tab.load_stored_order()
    tab.select_region("GALE ON")
    tab.press_keys("t")
    tab.locate_outline("autumn fair opens").click()
    tab.wait_until_idle()
    assert tab.load_stored_order() == [[gale[0], *fair[1:]], gale[1:], fair[:1]]


def test_link_can_be_created_followed_and_removed(tab):
    tab.select_region("autumn fair opens")
    tab.press_keys("l", "PageDown", "ArrowDown", "Enter")
    assert [article.pages for article in broadsheet.load(tab.output_directory).articles] == [(1,), (1, 2)]
    tab.click_button("Continued on page 2")
    expect(tab.page.locator(".region.selected")).to_contain_text("A NEW SCHOOL")
    tab.press_keys("g", "u")
    assert not broadsheet.load(tab.output_directory).links


def test_region_kind_and_approval_are_stored(tab):
    tab.select_region("strong wind")
    tab.page.select_option("#kind", "caption")
    tab.wait_until_idle()
    assert find_region(tab.load_stored_page(), "strong wind").kind == Kind.CAPTION
    tab.press_keys("c", "ArrowDown", "Enter", "a")
    assert find_region(tab.load_stored_page(), "strong wind").kind == Kind.TABLE
    expect(tab.page.locator("#queue .summary")).to_contain_text("1 of 2 pages approved")
    tab.click_button("Withdraw approval")
    assert tab.load_stored_page().review is ReviewState.CORRECTED


def test_delete_draw_resize_and_reread_update_the_text(tab):
    original_page = tab.load_stored_page()
    line_count = len(find_region(original_page, "strong wind").lines)
    box = tab.locate_outline("strong wind").bounding_box()
    right = box["x"] + box["width"]
    bottom = box["y"] + box["height"]

    tab.select_region("strong wind")
    tab.press_keys("Delete", "d")
    assert "strong wind" not in tab.load_stored_page().text
    tab.drag_mouse((box["x"], box["y"]), (right, bottom))
    assert tab.load_stored_page().text.split() == original_page.text.split()

    tab.drag_mouse((right, bottom), (right, box["y"] + box["height"] / line_count))
    expect(tab.locate_block("strong wind").locator(".line")).to_have_count(1)
    shrunk_box = find_region(tab.load_stored_page(), "strong wind").box
    tab.press_keys("Shift+ArrowDown")
    assert find_region(tab.load_stored_page(), "strong wind").box.bottom > shrunk_box.bottom

    tab.retype_line("strong wind", "nonsense")
    tab.press_keys("Escape", "r")
    assert "strong wind" in tab.load_stored_page().text
    assert "nonsense" not in tab.load_stored_page().text


@pytest.mark.parametrize(
    ("text", "direction"), [("Հայրենիք եւ ժողովուրդ։", "ltr"), ("שלום עולם, 1901", "rtl"), ("<img src=x> &amp;", "ltr")]
)
def test_line_editor_shows_the_image_and_saves_on_blur(tab, text, direction):
    tab.select_region("strong wind")
    tab.press_keys("Enter", "Control+a")
    tab.page.wait_for_function("() => document.querySelector('#editor img').naturalWidth > 100")
    tab.page.keyboard.type(text)
    expect(tab.page.locator("#editor input")).to_have_css("direction", direction)
    tab.select_region("GALE ON")
    assert find_region(tab.load_stored_page(), text).lines[0].text == text
    expect(tab.page.get_by_text(text, exact=True)).to_have_css("direction", direction)


def test_conflict_in_second_tab_keeps_the_typed_text(tab, browser, server):
    with open_review_tab(browser, server.url, tab.output_directory) as second_tab:
        tab.retype_line("GALE ON", "STORM")
        second_tab.retype_line("THE AUTUMN", "THE FAIR")
        expect(second_tab.page.locator("#notice")).to_contain_text("changed in another tab")
        assert "THE AUTUMN FAIR" in tab.load_stored_page().text
        second_tab.click_button("Show the newer page")
        second_tab.page.focus("#editor input")
        second_tab.press_keys("Enter")
    assert {"STORM", "THE FAIR"} <= {region.text for region in tab.load_stored_page().regions}


def test_queue_entry_selects_its_region_and_can_be_settled(tab):
    tab.select_region("strong wind")
    tab.retype_line("cheeses", "(Continued on page 2)")
    tab.press_keys("Escape", "PageDown")
    tab.page.get_by_role("button", name="Jump with no target").click()
    expect(tab.page.locator(".region.selected")).to_contain_text("Continued on page 2")
    tab.press_keys("o")
    expect(tab.page.locator("#queue")).not_to_contain_text("Jump with no target")


def test_search_highlights_the_hit_and_reports_a_malformed_query(tab):
    tab.press_keys("/")
    tab.page.keyboard.type('"NINETY child*"\n')
    tab.page.locator("#search li", has_text="page 2").click()
    expect(tab.page.locator("path.highlight")).to_have_count(2)
    expect(tab.page.locator(".region.selected")).to_contain_text("ninety")
    tab.page.fill("[name=q]", '"open')
    tab.press_keys("Enter")
    expect(tab.page.locator("#search .summary")).to_contain_text("not closed")


def test_issue_list_opens_the_first_page(tab):
    tab.press_keys("PageDown")
    tab.click_button("Issues")
    tab.page.locator("#issues li", has_text="Courier, 1901-05-03").click()
    expect(tab.page.locator("#pages")).to_have_value("1")


def test_corrections_survive_a_server_crash_and_are_exported(browser, courier_output, tmp_path):
    output_directory = copy_output(courier_output, tmp_path)
    with start_review_server(output_directory) as server, open_review_tab(browser, server.url, output_directory) as tab:
        tab.retype_line("GALE ON", "STORM AT SEA")
        server.process.kill()
        tab.retype_line("THE AUTUMN", "THE FAIR")
        expect(tab.page.locator("#save-status")).to_have_text("Not saved")
    assert run_cli_in_process("export", output_directory, "-f", "alto").exit_code == 0
    assert 'CONTENT="STORM"' in read_output_file(output_directory, "1.alto.xml")

    with start_review_server(output_directory) as server, open_review_tab(browser, server.url, output_directory) as tab:
        tab.retype_line("STORM AT SEA", "CALM AT SEA")
        wait_until(lambda: "CALM AT SEA" in read_output_file(output_directory, "*.md"))
        tab.retype_line("CALM AT SEA", "FOG AT SEA")
        server.process.terminate()
        assert server.process.wait() == 0
    assert "FOG AT SEA" in read_output_file(output_directory, "1.txt")
