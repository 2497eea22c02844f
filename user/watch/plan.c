/* The part of watch/plan.h that learns about stages. turns.c and marks.c act on it. */
#include "watch/plan.h"

#include <sys/param.h>

#define SHAPES_MAX 256
#define CASTS_MAX 1024
#define STAGES_MAX 16384

struct shape *plan__shape(struct plan *plan, const struct pipeline *pipeline,
			  const char *class_name)
{
	const uint64_t type = pipeline->type;
	struct process *process = plan->registers.py->process;
	struct shape *shape = map__get_id(&plan->shapes, type);

	if (shape || !pipeline->preset || map__count(&plan->shapes) >= SHAPES_MAX)
		return shape;
	shape = map__add_id(&plan->shapes, type, sizeof(*shape));
	if (!shape)
		return NULL;
	shape->label = ledger__label(plan->stages->ledger, LABEL_PIPELINE, class_name);
	process__begin_caching(process);
	way_in__read(&shape->way, plan->stages, type, pipeline->preset->request_function);
	process__end_caching(process);
	plan->stale = true;
	return shape;
}

uint64_t stage__code(struct stage *stage, const struct plan *plan)
{
	if (!stage->resolved)
		stage->code =
			stage_code__find(plan->stages, stage->rule, stage->object, &plan->busy);
	stage->resolved = true;
	return stage->code;
}

enum need stage__need(const struct stage *stage)
{
	if (stage->seen_nested)
		return NEED_CERTAIN;
	if (!stage->nested_mention && !stage->presumed)
		return NEED_NONE;
	if (stage->seen_direct || stage->quiet ||
	    (stage->direct_mention && !stage->shape->watched_whole))
		return NEED_UNLIKELY;
	return NEED_LIKELY;
}

/* `type` is the part's, or 0 for one of the pipeline's own functions. */
static struct stage *find_stage(struct plan *plan, struct shape *shape, struct label *label,
				const struct rule *rule, uint64_t type)
{
	struct row *row = label__row(label, shape ? shape->label : NULL);
	const uint64_t key[] = { (uintptr_t)row, type };
	struct stage *stage = map__get(&plan->known, key, sizeof(key));

	if (stage || !row || map__count(&plan->known) >= STAGES_MAX)
		return stage;
	stage = map__add(&plan->known, key, sizeof(key), sizeof(*stage));
	if (!stage)
		return NULL;
	*stage = (struct stage){ label, row, shape, rule, .request = plan->requests };
	snprintf(stage->key, sizeof(stage->key), "%.*s", PIPELINE_NAME_MAX - 1,
		 label__key_name(label));
	plan->stale = true;
	return stage;
}

struct casting {
	struct plan *plan;
	const struct pipeline *pipeline;
	struct cast *cast;
};

/* A hook leaves the function that is watched in place, and a move could fall within a call. */
static void change_manner(struct plan *plan, struct stage *stage, unsigned int manner)
{
	if (manner == stage->manner)
		return;
	stage->manner = manner;
	stage->outdated = manner == MANNER_HOOKED && registers__find(&plan->registers, stage->code);
	stage->resolved &= stage->outdated;
	plan->stale = true;
}

static void add_to_cast(const struct stage_place *place, void *context)
{
	const struct casting *casting = context;
	const struct part *part = place->part;
	struct cast *cast = casting->cast;
	struct stage *stage = find_stage(casting->plan, cast->shape, place->label, place->rule,
					 part ? part->original_type : 0);
	struct stage **slot;

	array__for_each(member, &cast->stages) {
		if (*member == stage)
			return;
	}
	slot = stage ? array__add(&cast->stages) : NULL;
	if (!slot)
		return;
	*slot = stage;
	snprintf(stage->key, sizeof(stage->key), "%s", place->key);
	stage->object = part ? part->object : casting->pipeline->type;
	stage->direct_mention = map__has_text(&cast->shape->way.direct, place->key);
	stage->nested_mention = map__has_text(&cast->shape->way.nested, place->key);
	change_manner(casting->plan, stage, part ? part->manner : 0);
}

/*
 * A component that has methods such as decode is not itself called, though it may be passed around.
 * A component that no code mentions is still there to be used, in some way that we cannot follow.
 */
static void weigh_mentions(const struct cast *cast)
{
	bool opaque = true;

	array__for_each(stage, &cast->stages) {
		array__for_each(other, &cast->stages) {
			if ((*stage)->rule->kind == RULE_CALL &&
			    (*stage)->object == (*other)->object &&
			    (*other)->rule->kind == RULE_COMPONENT_METHOD)
				(*stage)->direct_mention = (*stage)->nested_mention = false;
		}
		opaque &= !(*stage)->direct_mention;
	}
	array__for_each(stage, &cast->stages) {
		bool mentioned = false, has_methods = false;

		array__for_each(other, &cast->stages) {
			if ((*other)->object != (*stage)->object)
				continue;
			mentioned |= (*other)->direct_mention || (*other)->nested_mention;
			has_methods |= (*other)->rule->kind == RULE_COMPONENT_METHOD;
		}
		(*stage)->presumed = !mentioned &&
				     (opaque || (*stage)->label->kind == LABEL_COMPONENT) &&
				     !(has_methods && (*stage)->rule->kind == RULE_CALL);
	}
}

struct cast *plan__cast(struct plan *plan, const struct pipeline *pipeline, struct shape *shape)
{
	const uint64_t signature = stages__signature(pipeline);
	struct process *process = plan->registers.py->process;
	struct cast *cast = map__get_id(&plan->casts, signature);

	if (!cast && map__count(&plan->casts) < CASTS_MAX)
		cast = map__add_id(&plan->casts, signature, sizeof(*cast));
	if (!cast || cast == shape->cast)
		return cast;
	cast->shape = shape;
	cast->stages.count = 0; /* other casts may have changed them */
	shape->cast = cast;
	process__begin_caching(process);
	stages__for_each(plan->stages, pipeline, add_to_cast,
			 &(struct casting){ plan, pipeline, cast });
	weigh_mentions(cast);
	/* Now, while the parts are there: a pipeline may be made for one request. */
	array__for_each(stage, &cast->stages) {
		if ((*stage)->nested_mention || (*stage)->presumed)
			stage__code(*stage, plan);
	}
	process__end_caching(process);
	return cast;
}

bool plan__covers(const struct plan *plan, const struct stage *stage, uint64_t then_ns)
{
	const struct watch_register *held = registers__find(&plan->registers, stage->code);

	return plan->exact_until_ns == UINT64_MAX ||
	       (held && held->since_ns <= MAX(then_ns, plan->exact_until_ns));
}

void plan__note_lack(struct plan *plan, const struct cast *cast, uint64_t now_ns)
{
	array__for_each(stage, &cast->stages)
		(*stage)->lacked |= !plan__covers(plan, *stage, now_ns);
}

void plan__begin_request(struct plan *plan, const struct cast *cast, uint64_t begin_ns)
{
	plan->requests++;
	cast->shape->request = plan->requests;
	array__for_each(stage, &cast->stages) {
		plan->stale |= !(*stage)->ran || (*stage)->request + 1 < plan->requests;
		(*stage)->ran = true;
		(*stage)->request = plan->requests;
	}
	plan__note_lack(plan, cast, begin_ns);
}

void plan__end_request(struct plan *plan, const struct cast *cast, uint64_t begin_ns)
{
	cast->shape->watched_whole |= begin_ns != 0;
	array__for_each(slot, &cast->stages) {
		struct stage *stage = *slot;

		if (begin_ns && plan__covers(plan, stage, begin_ns)) {
			stage->quiet = true;
			stage->turn = plan->requests;
		}
		stage->resolved &= !stage->outdated;
		stage->outdated = false;
	}
	plan->stale = true;
}

void plan__saw(struct plan *plan, struct shape *shape, const struct py_sighting *seen, bool missed)
{
	const struct span *call = &seen->stage;
	struct stage *stage = find_stage(plan, shape, call->label, seen->rule, call->subject_type);

	if (!stage)
		return;
	if (call->subject || !stage->object)
		stage->object = call->subject ? call->subject : seen->entry.self.type;
	stage->ran = true;
	stage->request = plan->requests;
	stage->seen_direct |= seen->direct;
	if (seen->direct)
		return;
	/* A call is also its wrappers, so one that has a register may be found before its span. */
	if (missed || !stage->seen_nested)
		stage->lacked |= plan->exact_until_ns != UINT64_MAX &&
				 !registers__find(&plan->registers, stage__code(stage, plan));
	plan->stale |= !stage->seen_nested;
	stage->seen_nested = true;
	stage__code(stage, plan);
}

static void free_shape(void *value)
{
	struct shape *shape = value;

	way_in__free(&shape->way);
	map__clear(&shape->blind_names, NULL);
	free(shape);
}

static void free_cast(void *value)
{
	struct cast *cast = value;

	array__free(&cast->stages);
	free(cast);
}

void plan__clear(struct plan *plan)
{
	map__clear(&plan->shapes, free_shape);
	map__clear(&plan->casts, free_cast);
	map__clear(&plan->known, free);
	map__clear(&plan->busy, NULL);
	array__free(&plan->named);
}
