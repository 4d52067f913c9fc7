/* The C API, in C99. It exits 0 if each call does what the header says. */

#include <tauloop/tauloop.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                    \
  if (!(condition)) {                                       \
    fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
    exit(1);                                                \
  }

/* Two rows, each with the probabilities 1/2, 1/4, 1/8 and 1/8. */
static float rows[2][4] = {{-0.6931472F, -1.3862944F, -2.0794415F, -2.0794415F},
                           {-0.6931472F, -1.3862944F, -2.0794415F, -2.0794415F}};
static const tauloop_logits logits = {rows, 4, TAULOOP_FLOAT32, NULL};

static void one_sequence(const tauloop_config* config) {
  tauloop_sampler* sampler = tauloop_sampler_new(config, 4, NULL);
  tauloop_sampler* twin = NULL;
  tauloop_step step;
  tauloop_step same;
  void* saved;
  size_t size = 0;
  int i = 0;
  CHECK(tauloop_sampler_error(sampler) == NULL)

  /* Accept a token of our own choice: it has 1 bit, so mu rises by 0.5 * (1.25 - 1). */
  CHECK(tauloop_sampler_prepare(sampler, &logits, NULL) == TAULOOP_OK)
  CHECK(tauloop_sampler_accept(sampler, 9, &step) == TAULOOP_BAD_TOKEN)
  CHECK(tauloop_sampler_accept(sampler, 0, &step) == TAULOOP_OK)
  CHECK(step.kept == 2 && step.mu > 2.6249 && step.mu < 2.6251)

  /* A saved state goes on in another sampler. */
  CHECK(tauloop_sampler_save(sampler, NULL, &size) == TAULOOP_OK)
  saved = malloc(size);
  CHECK(saved != NULL)
  CHECK(tauloop_sampler_save(sampler, saved, &size) == TAULOOP_OK)
  twin = tauloop_sampler_clone(sampler);
  CHECK(tauloop_sampler_reset(twin, NULL) == TAULOOP_OK)
  CHECK(tauloop_sampler_load(twin, saved, size - 1) == TAULOOP_BAD_INPUT)
  CHECK(tauloop_sampler_load(twin, saved, size) == TAULOOP_OK)
  free(saved);
  for (i = 0; i < 100; ++i) {
    CHECK(tauloop_sampler_sample(sampler, &logits, &step) == TAULOOP_OK)
    CHECK(tauloop_sampler_sample(twin, &logits, &same) == TAULOOP_OK)
    CHECK(step.token == same.token && step.mu == same.mu)
  }
  tauloop_sampler_free(twin);
  tauloop_sampler_free(sampler);
}

static void a_batch(const tauloop_config* config) {
  const tauloop_batch_options options = {.size = sizeof options, .vocab_size = 4};
  const tauloop_request request = {.size = sizeof request, .config = config};
  const int32_t slots[2] = {5, 0};
  const uint32_t masks[2] = {1U << 2, 0}; /* The second row allows nothing. */
  const tauloop_logits masked = {rows, 4, TAULOOP_FLOAT32, masks};
  tauloop_step steps[2];
  tauloop_batch* batch = tauloop_batch_new(&options);
  CHECK(tauloop_batch_join(batch, 0, &request) == TAULOOP_OK)
  CHECK(tauloop_batch_join(batch, 5, &request) == TAULOOP_OK)
  CHECK(tauloop_batch_join(batch, 5, &request) == TAULOOP_BAD_INPUT)
  CHECK(strstr(tauloop_batch_error(batch), "slot 5 is taken"))
  CHECK(tauloop_batch_sample(batch, &masked, slots, 2, steps, NULL) == TAULOOP_OK)
  CHECK(steps[0].status == TAULOOP_OK && steps[0].token == 2)
  CHECK(steps[1].status == TAULOOP_NO_ALLOWED_TOKEN)
  CHECK(tauloop_batch_leave(batch, 5) == TAULOOP_OK)
  tauloop_batch_free(batch);
}

/* An engine that draws for itself asks for the distribution, and then says what it took. */
static void your_own_draw(const tauloop_config* config) {
  const tauloop_batch_options options = {.size = sizeof options, .vocab_size = 4};
  const tauloop_request request = {
      .size = sizeof request, .config = config, .logprobs = 3, .logprobs_of = TAULOOP_SAMPLED};
  const int32_t slot = 0;
  const int32_t token = 0;
  float filtered[4];
  tauloop_logprob top[3];
  size_t count = 3;
  tauloop_step step;
  tauloop_checkpoint* start = NULL;
  tauloop_batch* batch = tauloop_batch_new(&options);
  CHECK(tauloop_batch_join(batch, slot, &request) == TAULOOP_OK)
  start = tauloop_batch_checkpoint(batch, slot);

  /* Mu is 2.5, so the cut keeps two tokens, at 2/3 and 1/3. Neither call moves it. */
  CHECK(tauloop_batch_draw(batch, &logits, &slot, 1, &step, NULL) == TAULOOP_OK && step.token < 2)
  CHECK(tauloop_batch_filter(batch, &logits, &slot, 1, filtered, &step, NULL) == TAULOOP_OK)
  CHECK(filtered[1] == rows[0][1] && filtered[2] < -1e38F)
  CHECK(tauloop_batch_logprobs(batch, 0, top, &count) == TAULOOP_OK)
  CHECK(count == 2 && top[1].token == 1 && top[1].value > -1.0987F && top[1].value < -1.0985F)

  CHECK(tauloop_batch_accept(batch, &logits, &slot, 1, &token, &step, NULL) == TAULOOP_OK)
  CHECK(tauloop_batch_roll_back(batch, slot, start) == TAULOOP_OK)
  CHECK(tauloop_batch_accept(batch, &logits, &slot, 1, &token, &step, NULL) == TAULOOP_OK)
  CHECK(step.mu > 2.6249 && step.mu < 2.6251) /* It has moved once. */
  tauloop_checkpoint_free(start);
  tauloop_batch_free(batch);
}

/* The same with a sampler. */
static void a_prepared_step(const tauloop_config* config) {
  tauloop_sampler* sampler = tauloop_sampler_new(config, 4, NULL);
  tauloop_checkpoint* start = tauloop_sampler_checkpoint(sampler);
  double probabilities[4];
  double entropy = 0;
  tauloop_logprob top[3];
  size_t count = 3;
  int32_t token = 0;
  tauloop_step step;
  CHECK(tauloop_checkpoint_error(start) == NULL)
  CHECK(tauloop_sampler_sample(sampler, &logits, &step) == TAULOOP_OK)
  CHECK(tauloop_sampler_roll_back(sampler, start) == TAULOOP_OK)

  CHECK(tauloop_sampler_prepare(sampler, &logits, NULL) == TAULOOP_OK)
  CHECK(tauloop_sampler_probabilities(sampler, probabilities, 4) == TAULOOP_OK)
  CHECK(probabilities[0] > 0.6666 && probabilities[0] < 0.6667 && probabilities[2] == 0)
  CHECK(tauloop_sampler_entropy_bits(sampler, &entropy) == TAULOOP_OK)
  CHECK(entropy > 0.918 && entropy < 0.919)
  CHECK(tauloop_sampler_top_logprobs(sampler, TAULOOP_MODEL, top, &count) == TAULOOP_OK)
  CHECK(count == 3 && top[2].token == 2)
  CHECK(tauloop_sampler_draw(sampler, UINT64_MAX, &token) == TAULOOP_OK && token == 1)
  CHECK(tauloop_sampler_accept(sampler, token, &step) == TAULOOP_OK)
  CHECK(step.mu > 2.1249 && step.mu < 2.1251)
  tauloop_checkpoint_free(start);
  tauloop_sampler_free(sampler);
}

/* The loop guard acts far sooner if it knows the tokens' text. */
static tauloop_config* with_words(const char* yaml) {
  const char* const texts[] = {" the cat", " sat", " on", " it"};
  const size_t lengths[] = {8, 4, 3, 3};
  tauloop_config* config = tauloop_config_parse(yaml);
  CHECK(tauloop_config_set_vocabulary(config, texts, lengths, 4) == TAULOOP_OK)
  return config;
}

/* Greedy decoding of these rows is one token for ever, so the guard asks for a stop. */
static void a_loop(void) {
  tauloop_config* config = with_words("{temperature: 0, loop_guard: {action: stop}}");
  const tauloop_batch_options options = {.size = sizeof options, .vocab_size = 4};
  const tauloop_request request = {.size = sizeof request, .config = config};
  const int32_t slot = 0;
  tauloop_sampler* sampler = tauloop_sampler_new(config, 4, NULL);
  tauloop_batch* batch = tauloop_batch_new(&options);
  tauloop_step step;
  int length = 0;
  CHECK(tauloop_batch_join(batch, slot, &request) == TAULOOP_OK)
  for (; tauloop_sampler_loop(sampler) != TAULOOP_SHOULD_STOP; ++length) {
    CHECK(length < 300 && tauloop_sampler_sample(sampler, &logits, &step) == TAULOOP_OK)
    CHECK(tauloop_batch_sample(batch, &logits, &slot, 1, &step, NULL) == TAULOOP_OK)
    CHECK(tauloop_batch_loop(batch, 0) == tauloop_sampler_loop(sampler))
  }
  tauloop_batch_free(batch);
  tauloop_sampler_free(sampler);
  tauloop_config_free(config);
}

/* By default the guard asks to take the loop back, and then keeps the text away from it. */
static void a_rewind(void) {
  tauloop_config* config = with_words("{seed: 1, temperature: 0, loop_guard: true}");
  const tauloop_batch_options options = {.size = sizeof options, .vocab_size = 4};
  const tauloop_request request = {.size = sizeof request, .config = config};
  const int32_t slot = 0;
  tauloop_sampler* sampler = tauloop_sampler_new(config, 4, NULL);
  tauloop_batch* batch = tauloop_batch_new(&options);
  tauloop_step step, in_batch;
  int32_t length = 0, dropped = 0;
  CHECK(tauloop_batch_join(batch, slot, &request) == TAULOOP_OK)
  do {
    CHECK(++length < 300 && tauloop_sampler_sample(sampler, &logits, &step) == TAULOOP_OK)
    CHECK(tauloop_batch_sample(batch, &logits, &slot, 1, &in_batch, NULL) == TAULOOP_OK)
    const int32_t count = (int32_t)tauloop_sampler_figure(sampler, TAULOOP_REWIND);
    CHECK(in_batch.token == step.token && tauloop_batch_figure(batch, 0, TAULOOP_REWIND) == count)
    if (count > 0) {
      CHECK(tauloop_sampler_rewind(sampler, count) == TAULOOP_OK)
      CHECK(tauloop_batch_rewind(batch, slot, count) == TAULOOP_OK)
      length -= count; /* Shorten your model's cache too. */
      dropped += count;
    }
  } while (step.token == 0);
  CHECK(length < 10 && dropped > 200)
  tauloop_batch_free(batch);
  tauloop_sampler_free(sampler);
  tauloop_config_free(config);
}

/* The guard's detector also works by itself, on any text. */
static void a_text(void) {
  const char sentence[] = "Then we walked down the long road to see her again. ";
  tauloop_detector* detector = tauloop_detector_new(NULL, 0, 0);
  tauloop_verdict verdict = TAULOOP_VERDICT_SOUND;
  CHECK(tauloop_detector_loop_start(detector) == -1)
  for (int copies = 0; verdict != TAULOOP_VERDICT_LOOP; ++copies) {
    CHECK(copies < 10)
    CHECK(tauloop_detector_feed(detector, sentence, strlen(sentence), &verdict) == TAULOOP_OK)
  }
  CHECK(tauloop_detector_highest(detector) == TAULOOP_VERDICT_LOOP)
  CHECK(tauloop_detector_loop_start(detector) == (int64_t)strlen(sentence))
  tauloop_detector_free(detector);
}

/* An error travels to whatever is made from the failed handle, so one check is enough. */
static void a_bad_config(void) {
  tauloop_config* config = tauloop_config_parse("top_p: 90");
  tauloop_sampler* sampler = tauloop_sampler_new(config, 4, NULL);
  tauloop_step step;
  CHECK(tauloop_sampler_sample(sampler, &logits, &step) == TAULOOP_BAD_INPUT)
  CHECK(strstr(tauloop_sampler_error(sampler), "write 0.9"))
  tauloop_sampler_free(sampler);
  tauloop_config_free(config);
}

int main(void) {
  tauloop_config* config = tauloop_config_parse("{seed: 42, controller: {tau: 1.25, eta: 0.5}}");
  one_sequence(config);
  a_batch(config);
  your_own_draw(config);
  a_prepared_step(config);
  tauloop_config_free(config);
  a_loop();
  a_rewind();
  a_text();
  a_bad_config();
  printf("tauloop %s\n", tauloop_version());
  return 0;
}
