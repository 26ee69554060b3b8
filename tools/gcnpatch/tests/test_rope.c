/* A rope against a plain array that gets the same random edits. */
#include "base/rope.h"
#include "unit.h"

#define BASE_SIZE 300

static void fill_randomly(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = next_random();
}

static void edit_both(struct rope *rope, struct gcnpatch_buffer *model)
{
	size_t at = next_random() % (model->size + 1), zeros = next_random() % 40;
	size_t size = next_random() % (MIN(model->size - at, 30) + 1);
	struct gcnpatch_buffer contents;
	struct rope other;
	uint8_t *window;

	switch (next_random() % 3) {
	case 0:
		window = rope_edit(rope, at, size);
		assert_memory_equal(window, model->data + at, size);
		fill_randomly(window, size);
		memcpy(model->data + at, window, size);
		break;
	case 1:
		rope_clear(rope, at, size, zeros);
		buffer_resize(model, at + size, -size);
		buffer_resize(model, at, zeros);
		break;
	default:
		fill_randomly(model->data + at, size);
		contents = buffer_copy(span_at(model->data + at, size));
		other = rope_from(&contents);
		rope_overwrite(rope, at, &other);
	}
}

static void edits_give_the_same_bytes_and_leave_the_base_alone(void **state)
{
	(void)state;
	for (int round = 0; round < 300; round++) {
		AUTO_FREE struct gcnpatch_buffer model = { 0 }, whole = { 0 };
		uint8_t base[BASE_SIZE], before[BASE_SIZE];
		struct rope rope = rope_over(span_at(base, sizeof(base)));

		fill_randomly(base, sizeof(base));
		memcpy(before, base, sizeof(base));
		model = buffer_copy(span_at(base, sizeof(base)));
		for (int i = 0; i < round % 30; i++)
			edit_both(&rope, &model);
		whole = rope_flatten(&rope);
		assert_true(span_equal(span_of(&whole), span_of(&model)));
		assert_memory_equal(base, before, sizeof(base));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(edits_give_the_same_bytes_and_leave_the_base_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
