/* Modular MAX, and any class that is built like its pipelines. */
#include <stddef.h>

#include "presets/preset.h"

static const struct rule rules[] = {
	{ "execute", RULE_CALL, .wakes = true, .is_named = true },
	{ "__call__", RULE_CALL, .only_on_parts = true },
	{ "_wrapped_call_impl", RULE_CALL, .only_on_parts = true },
	{ "new_forward", RULE_CALL, .only_on_parts = true },
	{ "forward", RULE_CALL, .only_on_parts = true },

	{ "encode", RULE_COMPONENT_METHOD },
	{ "decode", RULE_COMPONENT_METHOD },

	{ "prepare_prompt_embeddings", RULE_PIPELINE_METHOD, .row = "prepare_embeddings" },
	{ "prepare_embeddings", RULE_PIPELINE_METHOD },
	{ "prepare_image_latents", RULE_PIPELINE_METHOD },
	{ "preprocess_latents", RULE_PIPELINE_METHOD },
	{ "decode_latents", RULE_PIPELINE_METHOD },
	{ "prepare_scheduler", RULE_PIPELINE_METHOD },
	{ "scheduler_step", RULE_PIPELINE_METHOD },
	/* Where some pipelines keep the compiled ones. */
	{ "cached_prepare_scheduler", RULE_PIPELINE_METHOD, .row = "prepare_scheduler" },
	{ "cached_scheduler_step", RULE_PIPELINE_METHOD, .row = "scheduler_step" },
	{ NULL },
};

const struct preset preset_max = {
	.name = "max",
	.module = "max.pipelines",
	.request_function = "execute",
	.base_classes = (const char *const[]){ "PipelineExecutor", NULL },
	.hallmark = "components",
	.usual_components =
		(const char *const[]){ "text_encoder", "image_encoder", "denoiser", "decoder",
				       "transformer", "vae", "_denoise_*", NULL },
	.not_components = (const char *const[]){ "*scheduler*", "*tokenizer*", NULL },
	.components_are_methods = true,
	.callees_go_by_attribute = true,
	.rules = rules,
};
