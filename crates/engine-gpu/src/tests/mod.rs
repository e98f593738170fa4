mod on_adapter;
mod plans;
