/* Hugging Face diffusers. */
#include <stddef.h>

#include "presets/preset.h"

static const struct rule rules[] = {
	{ "__call__", RULE_CALL, .wakes = true },
	{ "_wrapped_call_impl", RULE_CALL }, /* torch.nn.Module.__call__ */
	{ "new_forward", RULE_CALL },	     /* what offload hooks put in the place of forward */
	{ "forward", RULE_CALL },

	{ "encode", RULE_COMPONENT_METHOD },
	{ "decode", RULE_COMPONENT_METHOD },

	{ "encode_prompt", RULE_PIPELINE_METHOD },
	{ "prepare_image", RULE_PIPELINE_METHOD },
	{ "prepare_latents", RULE_PIPELINE_METHOD },
	{ "retrieve_timesteps", RULE_PIPELINE_METHOD },
	{ "_unpack_latents", RULE_PIPELINE_METHOD },
	{ "_unpack_latents_with_ids", RULE_PIPELINE_METHOD },
	{ "_unpatchify_latents", RULE_PIPELINE_METHOD },
	{ "maybe_free_model_hooks", RULE_PIPELINE_METHOD },

	{ "set_timesteps", RULE_ATTRIBUTE_METHOD, "*scheduler", .is_nested = true },
	{ "step", RULE_ATTRIBUTE_METHOD, "*scheduler" },
	{ "preprocess", RULE_ATTRIBUTE_METHOD, "image_processor" },
	{ "postprocess", RULE_ATTRIBUTE_METHOD, "image_processor" },
	{ "postprocess_video", RULE_ATTRIBUTE_METHOD, "video_processor" },

	{ "register_to_config", RULE_RECONFIGURE, .wakes = true },
	{ NULL },
};

const struct preset preset_diffusers = {
	.name = "diffusers",
	.module = "diffusers",
	.request_function = "__call__",
	.base_classes = (const char *const[]){ "DiffusionPipeline", "ModularPipeline", NULL },
	.block_classes = (const char *const[]){ "ModularPipelineBlocks", NULL },
	.registries = (const char *const[]){ "_internal_dict", "_component_specs", NULL },
	.not_components = (const char *const[]){ "*scheduler*", "*tokenizer*", NULL },
	.rules = rules,
};
