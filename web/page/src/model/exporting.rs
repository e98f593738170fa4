//! The reducer's part that gives a race or a net away: as a file, a link or a script.

use derby_spec::Spec;

use super::action::{Effect, Export};
use super::script;
use super::state::State;

impl State {
    pub(super) fn export(&self, export: Export) -> Option<Effect> {
        let (race, script) = (self.race.as_ref(), || self.choice.plan.as_ref().ok().map(script::pytorch));
        Some(match export {
            Export::Race => Effect::SaveRace { name: race?.file_name("json"), race: Box::new(race?.file()) },
            Export::Csv => {
                let lanes = race?.lanes.iter().map(|lane| (lane.name.clone(), lane.record.clone())).collect();
                Effect::SaveCsv { name: race?.file_name("csv"), race: race?.name.clone(), lanes }
            }
            Export::Link if race.is_some() => {
                // An imported race's lanes can have any names, which would mean nothing in a link, or something else.
                let race = race?;
                let offers = self.offers().into_iter().map(|offer| offer.lane);
                let lanes = offers.filter(|name| race.lanes.iter().any(|lane| lane.name == *name)).collect();
                self.copy_link(race.plan.spec(), lanes, &format!("the spec and the lanes of the race “{}”", race.name))
            }
            Export::Link | Export::NetLink => {
                let lanes = self.ticked_offers().map(|offer| offer.lane).collect();
                self.copy_link(self.choice.spec()?, lanes, "the spec under Build and the ticked lanes")
            }
            Export::Script => Effect::Copy {
                text: script()?,
                done: "Copied the script. Save it as train.py, and run it with Python and PyTorch.".into(),
            },
            Export::ScriptFile => Effect::SaveText { name: "train.py".into(), text: script()? },
            Export::Chart(id) => Effect::SaveChart(id),
        })
    }

    fn copy_link(&self, spec: &Spec, lanes: Vec<String>, subject: &str) -> Effect {
        let fragment = self.fragment(Some(spec), Some(&*lanes).filter(|lanes| !lanes.is_empty()), None);
        Effect::Copy {
            text: format!("{}#{fragment}", self.hardware.address),
            done: format!("Copied a link to {subject}. It holds no token."),
        }
    }
}
