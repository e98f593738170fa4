mod on_adapter;
mod plans;
#[cfg(feature = "translation")]
mod translation;
