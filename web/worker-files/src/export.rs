//! Writes a trained net for the user to take away.

use std::error::Error;

use derby_dataset::BUILT_IN;
use derby_export::ScriptFiles;
use derby_files::weights;
use derby_spec::{Plan, Spec};
use derby_studio::{Answer, Export, Exported, Format};

pub(crate) fn write(export: Export, bytes: &[u8]) -> Result<(Answer, Vec<u8>), Box<dyn Error>> {
    let plan = Plan::among(Spec::read(export.spec.to_string())?, BUILT_IN)?;
    let weights = weights::decode_own(plan.spec(), bytes)?;
    // An agent may know a set that this browser lacks.
    let details = export.details.or_else(|| weights::details_of(bytes));
    let safetensors = || weights::encode_with(&plan, &weights, details.as_ref());
    let alone = |name: &str| Exported { name: name.into(), script: None, set: None };
    let (exported, file) = match export.format {
        Format::Safetensors => (alone("weights.safetensors"), safetensors()),
        Format::Onnx => {
            let class_names = details.as_ref().map_or(&[][..], |details| &details.class_names);
            (alone("model.onnx"), derby_export::onnx_model(plan.spec(), &weights, class_names))
        }
        Format::PyTorch => {
            // A browser renames a download whose name is taken, and the script would then load an older file.
            let name = format!("weights-{:.8}.safetensors", export.model);
            let set = plan.spec().source().map(|set| (set.digest.clone(), format!("set-{:.8}.pack", set.digest)));
            let files = ScriptFiles {
                weights: Some(name.clone()),
                set: set.clone().map(|(_, name)| name),
                details: details.as_ref(),
            };
            (Exported { name, script: Some(derby_export::pytorch_script_with(&plan, &files)), set }, safetensors())
        }
    };
    Ok((Answer::Exported(exported), file))
}
