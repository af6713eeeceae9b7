from bench.errors import some


def test_a_long_list_says_how_many_are_left_out():
    assert (some("abc", 3), some("abcde", 3)) == ("a, b, c", "a, b, c and 2 more")
