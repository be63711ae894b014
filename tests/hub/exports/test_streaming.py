from hub.exports.streaming import write_behind


def test_the_last_block_is_written_even_if_no_thread_has_started_on_it():
    written = []
    for number in range(200):
        write_behind(written.append, [number])
    assert written == list(range(200))
