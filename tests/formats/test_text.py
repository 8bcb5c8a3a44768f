"""Decoding and escaping of outside text."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwarden.core.model.errors import BadInput
from loopwarden.formats.text import decode, decode_stream, printable, printable_lines, read_saved


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_usual_encoding_and_line_end_gives_the_same_text(encoding):
    assert decode("crème\r\nbrûlée\rau café".encode(encoding), "f") == "crème\nbrûlée\nau café"


def test_utf8_cut_inside_a_letter_is_refused_and_not_taken_for_cp1252():
    with pytest.raises(BadInput) as caught:
        decode("crème\ncafé".encode()[:-1], "f")
    assert caught.value.line == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_marked_file_tells_its_byte_order(encoding):
    bom, text = "\ufeff".encode(encoding), "- [ ] 日本語 😀\r\n"
    assert read_saved(bom + text.encode(encoding), "f") == (text, encoding, bom)
    assert decode_stream(stream_of(bom + text.encode(encoding))).read() == "- [ ] 日本語 😀\n"


@pytest.mark.parametrize("lead", ["", "- [ ] ", "Some plain words.\n" * 20_000], ids=len)
@pytest.mark.parametrize(
    "text",
    ["", "é", "😀", "\x1b[0m", "\x7f", "ï»¿", "+AGE-", "~{ab~}", "%PDF-1.4 é", '<meta charset="cp1252">'],
)
def test_utf8_is_utf8_whatever_it_holds_and_wherever(lead, text):
    assert read_saved((lead + text).encode(), "f") == (lead + text, "utf-8", b"")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\x00\ufeff")))
def test_any_utf8_is_read_as_written(text):
    assert read_saved(text.encode(), "f") == (text, "utf-8", b"")


@pytest.mark.parametrize("form", ["{}", "- [ ] caf{}", "- [ ] a {} b\n"])
@pytest.mark.parametrize("letter", "é€’“")
def test_one_letter_is_enough_to_tell_windows_1252(form, letter):
    text = form.format(letter)
    assert read_saved(text.encode("cp1252"), "f") == (text, "cp1252", b"")


@pytest.mark.parametrize(
    ("data", "line"), [(b"\x89PNG\r\n\x1a\n\x00\x00", 1), (b"one\ntwo\x00 and more", 2), (b"a\nb\x81 c", 2)]
)
def test_what_is_no_text_is_refused_with_its_place_and_a_remedy(data, line):
    with pytest.raises(BadInput, match=f"^f:{line}: .* Save it as UTF-8"):
        decode(data, "f")


def test_a_marked_utf8_file_with_a_line_in_another_encoding_is_refused():
    with pytest.raises(BadInput, match="UTF-8 only in part"):
        decode("- [ ] a\n".encode("utf-8-sig") + "- [ ] café au lait\n".encode("cp1252"), "f")


def stream_of(data):
    return io.BufferedReader(io.BytesIO(data), buffer_size=64)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_stream_is_read_rightly_wherever_its_first_part_ends(encoding):
    for length in range(70):
        text = "a" * length + "é日😀\n"
        assert decode_stream(stream_of(text.encode(encoding))).read() == text


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[0m\n\u202eb") == "a\\x1b[0m\\n\\u202eb"
    assert printable_lines("a\x07\n\tb") == "a\\x07\n    b"
