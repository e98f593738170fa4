//! Follows the race and the editor, moves the playhead, and asks the studio for each scene.

use std::num::NonZeroUsize;

use derby_dataset::BUILT_IN;
use derby_spec::net::LayerKind;
use derby_spec::{Plan, Spec};
use derby_studio::{Answer, GALLERY_IMAGES, Input, Look, Question, Subject};

use super::action::StageAction;
use super::columns;
use super::state::{Net, StageState};
use super::timeline::{self, Playhead};
use crate::agents::RunState;
use crate::build::BuildState;
use crate::inspect::InspectState;
use crate::race::{Lane, Overview, REPLAYED, Race};
use crate::shell::{Attachment, Effect, Loadable, Shell};

/// How long the playback shows each moment.
pub(crate) const TICK_MS: u32 = 170;

/// The most test images behind the large figure, between a lane's own evaluations.
const MOST_SCORED: usize = 500;

/// A scene's arithmetic: what is spent gladly, and what is spent at most to fill the gallery.
const USUAL_FLOPS: u64 = 400_000_000;
const MOST_FLOPS: u64 = 30_000_000_000;

/// While a lane is timed on all of this machine's cores, a scene is followed by a rest of this long and a hundred times
/// its arithmetic, at a slow thread's speed.
const LEAST_REST_MS: u64 = 3000;
const FLOPS_PER_MS_OF_REST: u64 = 100_000;

/// The studio holds several copies of a net's weights, so it does not run one with more parameters than this.
pub(super) const MOST_PARAMETERS: u64 = 60_000_000;

/// A lane with more time left than this is worth watching once the watched one has ended.
const LONG_SECONDS: f64 = 5.0;

/// A race that had to be watched in leaps is played back afterwards, if it took less than this.
const SHORT_RACE_SECONDS: f64 = 15.0;

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a BuildState,
    pub races: Overview<'a>,
    pub inspect: &'a mut InspectState,
    /// Whether the first screen is in view.
    pub is_shown: bool,
    /// Whether an open lesson shows the first layer's filters.
    pub shows_filters: bool,
}

pub(crate) fn reduce(stage: &mut StageState, action: StageAction, race: Option<&Race>) {
    let place = stage.timeline(race).map(|timeline| (timeline.index, timeline.moments.len()));
    let (index, count) = place.unwrap_or((0, 1));
    stage.owes_playback &= !matches!(action, StageAction::Scrub(_) | StageAction::Play | StageAction::Watch(_));
    match action {
        StageAction::Tick => {
            stage.is_ticking = false;
            if stage.is_resting() {
                stage.rest_ms = stage.rest_ms.saturating_sub(TICK_MS.into());
                // At this pace a playback would fall ever further behind.
                if stage.rest_ms == 0 && matches!(stage.playhead, Playhead::Playing(_)) {
                    stage.playhead = Playhead::Latest;
                    stage.owes_playback = true;
                }
            } else if matches!(stage.playhead, Playhead::Playing(_)) && !stage.is_looking && index + 1 < count {
                stage.playhead = Playhead::Playing(index + 1);
            }
        }
        StageAction::Scrub(index) if index + 1 >= count => stage.playhead = Playhead::Latest,
        StageAction::Scrub(index) => stage.playhead = Playhead::Held(index),
        StageAction::Play => stage.playhead = Playhead::Playing(if index + 1 < count { index } else { 0 }),
        StageAction::Watch(name) => {
            let Some(race) = race else { return };
            let Some(lane) = race.lanes.iter().position(|lane| lane.name == name) else { return };
            let step = stage.earlier_step(Some(race));
            let moments = timeline::moments(race, &race.lanes[lane]);
            let same_step = step.and_then(|step| moments.iter().rposition(|moment| moment.step <= step));
            stage.playhead = same_step.map_or(Playhead::Latest, Playhead::Held);
            stage.lane = lane;
            stage.is_lane_chosen = true;
        }
        StageAction::Feed(sample) => stage.sample = Some(sample),
        StageAction::Open(path) => {
            stage.opened = path;
            stage.pointed = None;
            stage.offering = None;
        }
        StageAction::Point(path) => stage.pointed = path,
        StageAction::ToggleOffers(path) => {
            stage.offering = Some(path).filter(|path| stage.offering.as_ref() != Some(path))
        }
        StageAction::ToggleDetails => stage.shows_details = !stage.shows_details,
        StageAction::Retry => stage.retry_failures(),
    }
}

/// Catches up with the race and the editor, and asks for what the screen then lacks.
pub(crate) fn follow(stage: &mut StageState, context: &mut Context, shell: &mut Shell) {
    let race = context.races.race.current.as_ref();
    follow_net(stage, race, context.build.plan.as_ref().ok());
    follow_race(stage, race);
    let is_at_end = stage.timeline(race).is_none_or(|timeline| timeline.is_at_end());
    let is_over = is_at_end && race.is_none_or(|race| !race.is_live());
    if matches!(stage.playhead, Playhead::Playing(_)) && (is_over || !context.is_shown) {
        stage.playhead = Playhead::Latest;
    }
    stage.spares_cores = context.races.needs_every_core();
    if !context.is_shown {
        return;
    }
    if context.races.agents.browser.has_simd {
        ask_for_missing(stage, context, shell);
    }
    let is_playing = matches!(stage.playhead, Playhead::Playing(_)) && !is_at_end;
    if (is_playing || stage.is_resting()) && !std::mem::replace(&mut stage.is_ticking, true) {
        shell.effects.push(Effect::TickStage);
    }
}

/// Shows the race's net for as long as it trains or the editor has the same, and otherwise the editor's.
fn follow_net(stage: &mut StageState, race: Option<&Race>, next: Option<&Plan>) {
    let raced =
        race.filter(|race| race.is_live() || next.is_none_or(|next| is_same_net(race.plan.spec(), next.spec())));
    let Some(plan) = raced.map(|race| &race.plan).or(next) else { return stage.net = None };
    if let Some(net) = stage.net.as_mut().filter(|net| net.plan == *plan) {
        return net.is_raced = raced.is_some();
    }
    let before = stage.net.take().map(|net| net.plan);
    let layers = before.as_ref().map_or(0, |before| before.spec().net().len());
    if before.as_ref().is_none_or(|before| !has_same_test_images(before, plan)) {
        stage.gallery = Loadable::Idle;
        stage.sample = None;
    }
    if before.is_none_or(|before| !is_same_net(before.spec(), plan.spec())) {
        stage.scene = None;
        stage.offering = None;
        stage.pointed = None;
    }
    stage.revision += 1;
    stage.asked = None;
    stage.problem = None;
    let subject = Subject { revision: stage.revision, spec: plan.spec().to_value() };
    stage.net = Some(Net { plan: plan.clone(), subject, is_raced: raced.is_some() });
    // After a removal its path would name another layer.
    if plan.spec().net().len() != layers || stage.opened_layer().is_none() {
        stage.opened = None;
    }
}

fn is_same_net(ours: &Spec, theirs: &Spec) -> bool {
    ours.net() == theirs.net() && ours.init() == theirs.init() && has_same_set(ours, theirs)
}

fn has_same_set(ours: &Spec, theirs: &Spec) -> bool {
    ours.source() == theirs.source() && ours.synthetic() == theirs.synthetic()
}

fn has_same_test_images(ours: &Plan, theirs: &Plan) -> bool {
    let seed = |plan: &Plan| plan.spec().synthetic().map(|_| plan.spec().seed());
    let count = |plan: &Plan| plan.data().test.min(MOST_SCORED);
    has_same_set(ours.spec(), theirs.spec()) && seed(ours) == seed(theirs) && count(ours) == count(theirs)
}

fn follow_race(stage: &mut StageState, race: Option<&Race>) {
    let identity = race.map(|race| (race.number, if race.number == REPLAYED { race.id() } else { String::new() }));
    let is_replaying = race.is_some_and(|race| race.replay.is_some());
    if identity != stage.race {
        let is_starting =
            race.is_some_and(|race| race.number != REPLAYED && race.restoring.is_none() && race.is_live());
        stage.playhead = if is_starting { Playhead::Playing(0) } else { Playhead::Latest };
        stage.race = identity;
        stage.lane = 0;
        stage.is_lane_chosen = false;
        stage.rest_ms = LEAST_REST_MS;
        stage.owes_playback = false;
    } else if is_replaying && !stage.was_replaying {
        stage.playhead = Playhead::Latest;
    }
    stage.was_replaying = is_replaying;
    let Some(race) = race else { return };
    // Whoever pauses or steps wants to see the net as it is now.
    let steps = || race.lanes.iter().map(|lane| lane.record.losses.len()).sum();
    let paused_at = (race.is_live() && race.looks_paused()).then(steps);
    if std::mem::replace(&mut stage.paused_at, paused_at) != paused_at {
        stage.playhead = Playhead::Latest;
        stage.owes_playback = false;
    }
    if !race.is_live() && std::mem::take(&mut stage.owes_playback) {
        let is_short = race.lanes.iter().all(|lane| lane.record.seconds() < SHORT_RACE_SECONDS);
        stage.playhead = if is_short && !race.stopping { Playhead::Playing(0) } else { stage.playhead };
    }
    if !stage.is_lane_chosen {
        choose_lane(stage, race);
    }
}

/// Watches the first lane that has something to show, and later one that has long to go when that has ended.
fn choose_lane(stage: &mut StageState, race: &Race) {
    let has_weights = |lane: &Lane| {
        !lane.snapshots().is_empty() || lane.record.closing.as_ref().is_some_and(|closing| closing.weights().is_some())
    };
    let is_long = |lane: &Lane| {
        let left = lane.seconds_left(race.plan.total_steps());
        lane.state() == RunState::Running && left.is_some_and(|seconds| seconds > LONG_SECONDS) && has_weights(lane)
    };
    let Some(watched) = race.lanes.get(stage.lane).filter(|lane| has_weights(lane)) else {
        let at_work = race.lanes.iter().position(Lane::is_at_work);
        return stage.lane = race.lanes.iter().position(has_weights).or(at_work).unwrap_or_default();
    };
    let is_seen = !matches!(stage.playhead, Playhead::Held(_))
        && stage.timeline(Some(race)).is_none_or(|timeline| timeline.is_at_end());
    if let Some(next) = race.lanes.iter().position(is_long).filter(|_| !watched.is_live() && is_seen) {
        stage.lane = next;
        stage.playhead = Playhead::Latest;
    }
}

/// Asks for the test images, and then for a look at the present moment.
fn ask_for_missing(stage: &mut StageState, context: &mut Context, shell: &mut Shell) {
    let Some(net) = &stage.net else { return };
    let spec = net.plan.spec();
    if stage.gallery.begin() {
        let [train, test] = [net.plan.data().train, net.plan.data().test.min(MOST_SCORED)].map(NonZeroUsize::new);
        let Ok(plan) = Plan::among(spec.clone().with_limits(train, test), BUILT_IN) else { return };
        let question = Question::Gallery { spec: plan.spec().to_value() };
        shell.effects.push(Effect::Ask(question, Attachment::TestImages(Box::new(plan))));
    }
    context.inspect.pad.ask_for_picture(spec, shell);
    if stage.is_looking || stage.gallery == Loadable::Loading || spec.parameters() > MOST_PARAMETERS {
        return;
    }
    let timeline = stage.timeline(context.races.race.current.as_ref());
    let moment = timeline.as_ref().map(|timeline| timeline.now());
    let weights = moment.map_or(spec.init(), |moment| moment.weights);
    let is_new_moment = stage.asked.as_ref().is_none_or(|asked| asked.weights.as_deref() != weights);
    if is_new_moment && stage.is_resting() && !matches!(stage.playhead, Playhead::Held(_)) {
        return;
    }
    let opened = stage.opened_layer();
    let closeup = opened.filter(|(_, layer)| layer.kind != LayerKind::Residual);
    let closeup = closeup.or(stage.first_filtering_layer().filter(|_| context.shows_filters));
    let flops = spec.flops().max(1);
    let scored = (USUAL_FLOPS / flops).max((MOST_FLOPS / flops).clamp(1, GALLERY_IMAGES as u64));
    let look = Look {
        weights: weights.map(str::to_owned),
        scored: scored.min(MOST_SCORED as u64) as usize,
        input: input(stage, context.inspect, spec),
        layers: columns::shown_layers(spec.net(), opened.map(|(_, layer)| layer)),
        closeup: closeup.map(|(number, _)| number),
    };
    if stage.asked.as_ref() == Some(&look) {
        return;
    }
    let agent =
        timeline.zip(weights).and_then(|(timeline, digest)| timeline.lane.agent_with(digest)).map(str::to_owned);
    let attachment = look.weights.clone().map_or(Attachment::None, |digest| Attachment::Blob { digest, agent });
    if is_new_moment {
        stage.rest_ms = LEAST_REST_MS + look.scored as u64 * flops / FLOPS_PER_MS_OF_REST;
    }
    shell.effects.push(Effect::Ask(Question::Look(net.subject.clone(), look.clone()), attachment));
    stage.asked = Some(look);
    stage.asked_step = moment.map_or(0, |moment| moment.step);
    stage.is_looking = true;
}

/// Returns what feeds the diagram. A net that cannot read the pad gets the first test image until it is given another.
pub(super) fn input(stage: &StageState, inspect: &InspectState, spec: &Spec) -> Input {
    match (stage.sample, inspect.pad.image(spec)) {
        (Some(sample), _) => Input::Test(sample),
        (None, Some(image)) => Input::Image(image),
        (None, None) if inspect.pad.is_drawn_on(spec.image_shape()) => Input::Blank,
        (None, None) => Input::Test(0),
    }
}

/// Takes the studio's answer, unless it is about an earlier net.
pub(crate) fn receive_answer(stage: &mut StageState, question: &Question, answer: Result<Answer, String>) {
    if let Question::Look(subject, _) = question {
        stage.is_looking = false;
        if subject.revision == stage.revision {
            stage.problem = answer.as_ref().err().cloned();
            stage.scene = if let Ok(Answer::Scene(scene)) = answer { Some(scene) } else { None };
            stage.scene_step = stage.asked_step;
        }
    } else if let Question::Gallery { spec } = question
        && let Some(net) = &stage.net
    {
        let asked_for = crate::build::draft::plan_of(spec);
        stage.asked = None;
        stage.gallery = match answer {
            // The studio now holds another set's images.
            _ if asked_for.is_none_or(|plan| !has_same_test_images(&plan, &net.plan)) => Loadable::Idle,
            Ok(Answer::Gallery(gallery)) => Loadable::Loaded(gallery),
            other => Loadable::Failed(other.err().unwrap_or_default()),
        };
    }
}
