"""Why a public function has no rule. Each file has a dict `REASONS`, from function to reason."""
