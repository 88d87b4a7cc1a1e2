"""`lfan finetune`: a captioner for someone's own clips, with no experiment file."""
