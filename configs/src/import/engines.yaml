# What is known of other engines' saved settings. The importer has no facts of its own.

# Each setting under our key for it, where we have one, with the names that files give it.
spellings:
  temperature: [temperature, temp]
  top_k: [top_k]
  top_p: [top_p]
  min_p: [min_p]
  top_a: [top_a]
  typical_p: [typical_p, typical, typ_p]
  top_n_sigma: [top_n_sigma, nsigma]
  epsilon_cutoff: [epsilon_cutoff]
  eta_cutoff: [eta_cutoff]
  min_keep: [min_keep]
  seed: [seed, sampler_seed]
  penalties.repeat: [repetition_penalty, repeat_penalty, rep_pen]
  penalties.frequency: [frequency_penalty, freq_pen]
  penalties.presence: [presence_penalty, presence_pen]
  penalties.last_n: [repetition_penalty_range, repeat_last_n, rep_pen_range]
  dry.multiplier: [dry_multiplier]
  dry.base: [dry_base]
  dry.allowed_length: [dry_allowed_length]
  dry.last_n: [dry_penalty_last_n]
  dry.breakers: [dry_sequence_breakers]
  top_h: [top_h]
  no_repeat_ngram.size: [no_repeat_ngram_size]
  xtc.probability: [xtc_probability]
  xtc.threshold: [xtc_threshold]
  dynamic_temperature: [dynamic_temperature, dynatemp]
  dynamic_temperature.low: [dynatemp_low, min_temp]
  dynamic_temperature.high: [dynatemp_high, max_temp]
  dynamic_temperature.exponent: [dynatemp_exponent]
  dynamic_range: [dynatemp_range]          # Either side of the temperature.
  dynamic_floor: [dynamic_temperature_low] # An older key, with the temperature as the high end.
  mirostat: [mirostat, mirostat_mode]
  controller.tau: [mirostat_tau]
  controller.eta: [mirostat_eta]
  controller.target: [adaptive_target]
  controller.decay: [adaptive_decay]
  do_sample: [do_sample]
  temperature_last: [temperature_last]
  logit_bias: [logit_bias]
  sequence_bias: [sequence_bias]
  bad_words_ids: [bad_words_ids]
  bans: [suppress_tokens, custom_token_bans]

# Of the settings with several spellings, an engine reads only its `own_spellings`. A front end such as
# SillyTavern translates these for it too, so they count unless the file is a request.
front_end_spellings: [temp, typical, typical_p, typ_p, nsigma, seed, rep_pen, rep_pen_range, freq_pen,
  presence_pen, mirostat, mirostat_mode, dynatemp, min_temp, max_temp]
request_marks: [prompt, messages, max_tokens]

# The settings that can act alone, unlike a window or a threshold. One that is on and not in the config
# is named. Each is off at 0, false, an empty value or `off`; `in` is its key in a config, if it has another.
acting:
  temperature: {off: 1, in: dynamic_temperature}
  top_k: {off: -1}
  top_p: {off: 1}
  min_p: {}
  top_a: {}
  typical_p: {off: 1}
  top_n_sigma: {off: -1}
  epsilon_cutoff: {}
  eta_cutoff: {}
  top_h: {}
  penalties.repeat: {off: 1}
  penalties.frequency: {}
  penalties.presence: {}
  dry.multiplier: {}
  no_repeat_ngram.size: {}
  xtc.probability: {}
  dynamic_temperature: {}
  dynamic_range: {in: dynamic_temperature}
  mirostat: {in: controller.tau}
  controller.target: {off: -1}
  logit_bias: {}
  sequence_bias: {in: logit_bias}
  bad_words_ids: {in: logit_bias}
  bans: {in: logit_bias}

# Maps whose keys count as the file's own.
wrappers: [default_generation_settings, generation_settings, params, parameters, options, extra_body, sampling_params,
  inference_params, custom_params]

# These hold the user's content, in which a "temperature" may be the weather's.
contents: [prompt, messages, tools, functions, tool_choice, json_schema, response_format, format, guided_json,
  structured_outputs, logit_bias, sequence_bias, stop, completion_probabilities, choices, metadata, system,
  system_prompt, pre_prompt, memory, template, negative_prompt]

# In these, top_k is the number of documents to find.
searches: [rag, retrieval, retriever, search, rerank, reranker, embedding, embeddings, vector_store]

# An unknown key looks like a sampling setting if it has one of these words, or is like top_q or min_z,
# or is one slip of the fingers from a known one.
sampling_words: [adaptive, banned, beams, cutoff, dola, dry, dynatemp, grammar, greedy, guidance, logit, mirostat,
  nsigma, nucleus, pen, penalize, penalties, penalty, repeat, repetition, sampler, samplers, sampling, sigma, skew,
  smoothing, temp, temperature, tfs, typical, watermarking, xtc]

# These look like settings, but change no token, or act only beside a setting that is named if it is on.
harmless: [backend_sampling, diversity_penalty, dry_run, grammar_lazy, grammar_retain_state, grammar_triggers,
  grammar_type, length_penalty, no_spec_draft_backend_sampling, post_sampling_probs, rep_pen_size, samplers_priorities,
  sampling_rate, send_banned_tokens, smoothing_curve, spec_draft_backend_sampling]

# llama.cpp's flags, where they are not a request's keys with dashes. A preset file and a GGUF use them too.
llama_flags: {temp: temperature, s: seed, typical: typical_p, top_nsigma: top_n_sigma, dynatemp_exp: dynatemp_exponent,
  mirostat_lr: mirostat_eta, mirostat_ent: mirostat_tau, sampler_seq: samplers, sampling_seq: samplers,
  l: logit_bias, dry_sequence_breaker: dry_sequence_breakers, grammar_file: grammar, j: json_schema, jf: json_schema,
  json_schema_file: json_schema, sequence: samplers, penalty_last_n: repeat_last_n, penalty_repeat: repeat_penalty}

# LM Studio's fields under llm.prediction, each with llama.cpp's key and its value when its box is not ticked.
lm_studio_fields:
  temperature: [temperature, 1]
  seed: [seed, -1]
  topKSampling: [top_k, 0]
  topPSampling: [top_p, 1]
  minPSampling: [min_p, 0]
  repeatPenalty: [repeat_penalty, 1]
  structured: [response_format, 0]
  reasoning.budgetTokens: [reasoning_budget, -1]
  llama.frequencyPenalty: [frequency_penalty, 0]
  llama.presencePenalty: [presence_penalty, 0]
  llama.xtcProbability: [xtc_probability, 0]
  llama.xtcThreshold: [xtc_threshold, 0.1]
  llama.tailFreeSampling: [tfs_z, 1]
  llama.locallyTypicalSampling: [typical_p, 1]
  llama.logitBias: [logit_bias, ~]
  llama.mirostatSampling.version: [mirostat, 0]
  llama.mirostatSampling.learningRate: [mirostat_eta, 0.1]
  llama.mirostatSampling.targetEntropy: [mirostat_tau, 5]

# Settings that we lack. Each is off at null, false, an empty value or `off`. One with a `stage` acts
# only where that stage does.
lacking:
  tfs: {spellings: [tfs, tfs_z], off: 1, stage: tfs, what: tail-free sampling}
  smoothing_factor: {stage: smoothing, what: quadratic sampling}
  skew: {what: a skewed draw}
  infill: {what: the infill sampler}
  rep_pen_slope: {off: 1, stage: penalties, what: a weaker penalty on older tokens}
  rep_pen_decay: {stage: penalties, what: a weaker penalty on older tokens}
  encoder_repetition_penalty: {spellings: [encoder_repetition_penalty, encoder_rep_pen], off: 1, what: a bias toward the prompt's tokens}
  encoder_no_repeat_ngram_size: {what: a ban on the prompt's n-grams}
  num_beams: {off: 1, what: beam search}
  use_beam_search: {what: beam search}
  best_of: {off: 1, what: the best of several texts}
  penalty_alpha: {what: contrastive search}
  dola_layers: {what: DoLa}
  guidance_scale: {off: 1, what: classifier-free guidance}
  watermarking_config: {what: a watermark}
  min_length: {spellings: [min_length, min_new_tokens, min_tokens], what: a least length; mask end-of-text until then}
  exponential_decay_length_penalty: {what: a growing bias toward end-of-text}
  begin_suppress_tokens: {what: a ban at the first step}
  forced_tokens: {spellings: [forced_bos_token_id, forced_eos_token_id, forced_decoder_ids, force_words_ids, constraints], zero_is_on: true, what: forced tokens}
  ignore_eos: {spellings: [ignore_eos, ignore_eos_token], what: a ban on end-of-text; put its id in the config's logit_bias}
  ban_eos_token: {spellings: [ban_eos_token, use_default_badwordsids], what: a ban on end-of-text; put its id in the config's logit_bias}
  banned_tokens: {spellings: [banned_tokens, global_banned_tokens, banned_strings, bad_words], what: banned text; put it in the config's logit_bias}
  penalize_nl: {off: true, zero_is_on: true, stage: penalties, what: "sparing newlines from the penalties, as old builds did"}
  reasoning_budget: {spellings: [reasoning_budget, reasoning_budget_tokens, thinking_budget_tokens, thinking_token_budget], off: -1, zero_is_on: true, what: a forced end to the reasoning}
  preset: {spellings: [preset, models_preset], off: None, what: settings in another file; import that one}
  frequency_penalty: {what: a presence penalty on some of its routes; write presence_penalty}
  allowed_token_ids: {what: a list of allowed tokens; pass it as a mask}
  grammar: {spellings: [grammar, grammar_string, json_schema, response_format, format, structured_outputs, guided_json, guided_regex, guided_choice, guided_grammar, tool_choice], off: [{type: text}, {type: none}, auto, none], what: a grammar; let your engine apply it before tauloop}

# version:         the one that these facts were read from or, for the first two, tested with
# changes:         what other versions do, which is said if the config has `with` and the file lacks `unless`
# marks:           keys that only its files have
# defaults:        the settings that it has, each with its value when the key is missing or null
# default_below:   a value under this is replaced by the default
# order:           its stages, by default
# order_key:       the key that gives another order, and `order_names` what that key calls them
# unlisted:        what becomes of a stage that such an order leaves out: `off`, or it runs `first`
# fixed_first/last: stages that no order moves
# beside_mirostat: the only stages that run with Mirostat, in order; if absent, all that precede it
# zero_window:     what a window of 0 means, as one of ours (0 is off, and -1 all)
# first_cut:       it keeps only this many tokens before its chain begins
# always_marked:   its files are never mistaken for another engine's
# request_defaults: those that differ between a request and a preset
# lists_masked_tokens: removed tokens stay in its list; engine_rules.cpp says which stages then go wrong
# xtc_spares:      its XTC does nothing at a step where it would drop one of these
# adaptive_picks_in_place: its adaptive-p picks the token where it stands, and later stages do nothing
# adaptive_min_p:  the min-p that it puts before adaptive-p, if neither min-p nor top-p is on
engines:
  transformers:
    title: transformers
    version: "5.27"
    own_spellings: [temperature, typical_p, repetition_penalty, suppress_tokens]
    marks: [transformers_version, do_sample, _from_model_config, bos_token_id, eos_token_id, max_new_tokens]
    file: generation_config.json
    defaults: {do_sample: false, temperature: 1, top_k: 50, top_p: 1, min_p: 0, typical_p: 1,
      epsilon_cutoff: 0, eta_cutoff: 0, top_h: 0, penalties.repeat: 1, no_repeat_ngram.size: 0, sequence_bias: ~,
      bad_words_ids: ~, bans: ~}
    fixed: {penalties.last_n: -1}
    off_at_null: [top_k]
    order: [penalties, no_repeat_ngram, temperature, top_h, top_k, top_p, min_p, typical_p, epsilon_cutoff, eta_cutoff]
    lacking: [encoder_repetition_penalty, encoder_no_repeat_ngram_size,
      num_beams, penalty_alpha, dola_layers, guidance_scale, watermarking_config, min_length,
      exponential_decay_length_penalty, begin_suppress_tokens, forced_tokens]

  llama.cpp:
    title: llama.cpp
    version: build 9222
    changes:
      - {with: dry, unless: dry_penalty_last_n, note: "In later builds DRY looks back only 64 tokens by default; for those, set dry.last_n to 64."}
    own_spellings: &llama_spellings [temperature, typical_p, top_n_sigma, seed, repeat_penalty, frequency_penalty,
      presence_penalty, repeat_last_n, mirostat]
    default_below: {dry.base: 1}
    lists_masked_tokens: true
    aliases: [llama_cpp, llamacpp, llama-cpp]
    marks: [n_predict, n_probs, n_keep, cache_prompt, id_slot, slot_id, samplers, generation_settings,
      default_generation_settings]
    defaults: {seed: -1, temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05, typical_p: 1,
      top_n_sigma: 0, min_keep: 0, penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0,
      penalties.last_n: 64, dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.last_n: -1,
      dry.breakers: &breakers ["\n", ":", "\"", "*"], xtc.probability: 0, xtc.threshold: 0.1,
      dynamic_temperature: ~, dynamic_temperature.low: 0, dynamic_temperature.high: 2,
      dynamic_temperature.exponent: 1, dynamic_range: 0, mirostat: 0, controller.tau: 5,
      controller.eta: 0.1, controller.target: -1, controller.decay: 0.9, logit_bias: ~}
    order: [penalties, dry, top_n_sigma, top_k, tfs, typical_p, top_p, min_p, xtc, temperature]
    order_key: samplers
    order_names: {tfs_z: tfs, typ_p: typical_p, typ: typical_p, typical: typical_p, nucleus: top_p,
      temp: temperature, e: penalties, d: dry, s: top_n_sigma, k: top_k, f: tfs, y: typical_p,
      p: top_p, m: min_p, x: xtc, t: temperature, a: adaptive_p, i: infill}
    unlisted: "off"
    # Files with one of these date from when the penalties ran before the list.
    penalties_first_with: [tfs_z, penalize_nl]
    mirostat_versions: [1, 2]
    beside_mirostat: [temperature]
    zero_window: {penalties: 0, dry: 0}
    lacking: [tfs, infill, penalize_nl, ignore_eos, ban_eos_token, banned_tokens, grammar, reasoning_budget, preset]

  lm_studio:
    title: LM Studio
    version: lmstudio-js of 2026-08-21
    changes:
      - {note: "Its engine is closed, so its order and its window are taken to be llama.cpp's."}
    aliases: [lm-studio, lmstudio, lm studio]
    marks: [inference_params]
    always_marked: true
    own_spellings: *llama_spellings
    defaults: {seed: -1, temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05, typical_p: 1, penalties.repeat: 1.1,
      penalties.frequency: 0, penalties.presence: 0, penalties.last_n: 64, xtc.probability: 0, xtc.threshold: 0.1,
      mirostat: 0, controller.tau: 5, controller.eta: 0.1, logit_bias: ~}
    order: [penalties, top_k, tfs, typical_p, top_p, min_p, xtc, temperature]
    mirostat_versions: [1, 2]
    beside_mirostat: [temperature]
    zero_window: {penalties: 0}
    lacking: [tfs, penalize_nl, ignore_eos, grammar, reasoning_budget]

  ollama:
    title: Ollama
    version: "0.33"
    changes:
      - {unless: repeat_penalty, note: "Before 0.32.10 its repeat_penalty was 1.1 by default; for those, set penalties.repeat to 1.1."}
      - {with: top_p, note: "Before 0.30 it applied the temperature before top-p; for those, delete the order."}
    own_spellings: *llama_spellings
    marks: [num_predict, num_ctx, num_keep, keep_alive, options]
    defaults: {seed: -1, temperature: 0.8, top_k: 40, top_p: 0.9, min_p: 0, typical_p: 1,
      penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0, penalties.last_n: 64,
      mirostat: 0, controller.tau: 5, controller.eta: 0.1}
    order: [penalties, top_k, tfs, typical_p, top_p, min_p, temperature]
    mirostat_versions: [1, 2]
    mirostat_note: That version ignores Mirostat, which Ollama dropped in 2025. This is how older ones ran it.
    beside_mirostat: [temperature]
    zero_window: {penalties: 0}
    lacking: [tfs, grammar]

  koboldcpp:
    title: KoboldCpp
    version: "1.115"
    own_spellings: [temperature, typical, nsigma, seed, sampler_seed, rep_pen, repeat_penalty, repetition_penalty,
      presence_penalty, rep_pen_range, mirostat, mirostat_mode, custom_token_bans]
    default_below: {penalties.repeat: 1}
    first_cut: 3000
    adaptive_min_p: 0.002
    adaptive_off_at_zero: true
    empty_order_is_default: true
    aliases: [kobold]
    marks: [max_context_length, sampler_order, sampler_seed, rep_pen, rep_pen_slope]
    defaults: {seed: -1, temperature: 0.75, top_k: 100, top_p: 0.92, min_p: 0, top_a: 0, typical_p: 1,
      top_n_sigma: 0, penalties.repeat: 1, penalties.presence: 0, penalties.last_n: 320,
      dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.last_n: 320, dry.breakers: [],
      xtc.probability: 0, xtc.threshold: 0.2, dynamic_temperature: ~, dynamic_temperature.low: 0,
      dynamic_temperature.high: 2, dynamic_temperature.exponent: 1, dynamic_range: 0, mirostat: 0,
      controller.tau: 5, controller.eta: 0.1, controller.target: -1, controller.decay: 0.9,
      logit_bias: ~, bans: ~}
    order: [penalties, top_k, top_a, tfs, typical_p, top_p, min_p, temperature, smoothing, top_n_sigma]
    order_key: sampler_order
    order_names: {0: top_k, 1: top_a, 2: [top_p, min_p], 3: tfs, 4: typical_p,
      5: [temperature, smoothing, top_n_sigma], 6: penalties}
    unlisted: "off"
    fixed_first: [dry]
    fixed_last: [xtc, adaptive_p]
    mirostat_versions: [1, 2]
    beside_mirostat: [dry, penalties, temperature, smoothing]
    zero_window: {penalties: 1, dry: -1}
    lacking: [tfs, smoothing_factor, rep_pen_slope, frequency_penalty, guidance_scale, ban_eos_token, banned_tokens,
      grammar, reasoning_budget]

  textgen:
    title: text-generation-webui
    version: "4.7"
    own_spellings: [temperature, typical_p, top_n_sigma, seed, repetition_penalty, frequency_penalty, presence_penalty,
      repetition_penalty_range, dynamic_temperature, dynatemp_low, dynatemp_high, mirostat_mode, custom_token_bans]
    request_defaults: {top_p: 0.95}
    adaptive_picks_in_place: true
    xtc_spares: newlines and end-of-text
    aliases: [text-generation-webui, oobabooga]
    marks: [sampler_priority, temperature_last, repetition_penalty_range, truncation_length, dynatemp_low]
    defaults: {seed: -1, do_sample: true, temperature: 1, temperature_last: false, top_k: 0, top_p: 1,
      min_p: 0, top_a: 0, typical_p: 1, top_n_sigma: 0, epsilon_cutoff: 0, eta_cutoff: 0,
      penalties.repeat: 1, penalties.frequency: 0, penalties.presence: 0, penalties.last_n: 1024,
      dry.multiplier: 0, dry.base: 1.75, dry.allowed_length: 2, dry.breakers: *breakers,
      xtc.probability: 0, xtc.threshold: 0.1, dynamic_temperature: false, dynamic_temperature.low: 1,
      dynamic_temperature.high: 1, dynamic_temperature.exponent: 1, dynamic_floor: ~, mirostat: 0,
      controller.tau: 5, controller.eta: 0.1, controller.target: 0, controller.decay: 0.9,
      no_repeat_ngram.size: 0, logit_bias: ~, bans: ~}
    units: {epsilon_cutoff: 1e-4, eta_cutoff: 1e-4}
    same: {dry.last_n: penalties.last_n}
    dynamic_adds_to_temperature: true
    adaptive_off_at_zero: true
    order: [penalties, dry, top_n_sigma, temperature, smoothing, top_k, top_p, typical_p,
      epsilon_cutoff, eta_cutoff, tfs, top_a, min_p, adaptive_p, mirostat, xtc, encoder_repetition_penalty,
      no_repeat_ngram]
    order_key: sampler_priority
    order_names: {repetition_penalty: penalties, presence_penalty: penalties,
      frequency_penalty: penalties, dynamic_temperature: temperature, quadratic_sampling: smoothing}
    unlisted: first
    moved_by_temperature_last: [temperature, smoothing]
    mirostat_versions: [2]
    zero_window: {penalties: -1, dry: -1}
    lacking: [tfs, smoothing_factor, skew, rep_pen_decay, encoder_repetition_penalty,
      num_beams, penalty_alpha, guidance_scale, min_length, ban_eos_token, banned_tokens, grammar, preset]

  vllm:
    title: vLLM
    version: "0.35"
    own_spellings: [temperature, seed, repetition_penalty, frequency_penalty, presence_penalty]
    aliases: [openai]
    marks: [best_of, use_beam_search, stop_token_ids, min_tokens, vllm_xargs, structured_outputs,
      guided_json, prompt_logprobs, include_stop_str_in_output]
    defaults: {seed: -1, temperature: 1, top_k: 0, top_p: 1, min_p: 0, penalties.repeat: 1,
      penalties.frequency: 0, penalties.presence: 0, logit_bias: ~}
    fixed: {penalties.last_n: -1}
    order: [penalties, temperature, min_p, top_k, top_p]
    counts_output_only: [penalties.frequency, penalties.presence]
    lacking: [use_beam_search, best_of, min_length, ignore_eos, banned_tokens, allowed_token_ids, grammar, reasoning_budget]
