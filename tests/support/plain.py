"""The plain twin of `--model bac`: one stock `generate` call for each request, sharing none of its code."""

import torch
import transformers as hf


class PlainModel:
    def __init__(self, pretrained, model=None, **image_options):
        self.processor = hf.AutoProcessor.from_pretrained(pretrained)
        self.model = model or hf.AutoModelForImageTextToText.from_pretrained(pretrained, dtype=torch.float32).eval()
        self.image_options = image_options

    def ask(self, images, text, max_new_tokens):
        """The reply, and the logits of each of its tokens."""
        content = [*({"type": "image", "image": image} for image in images), {"type": "text", "text": text}]
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self.image_options),
        )
        with torch.inference_mode():
            output = self.model.generate(
                **inputs,
                max_new_tokens=max_new_tokens,
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        return self.processor.decode(tokens, skip_special_tokens=True).strip(), torch.cat(output.logits)


class LogitsLog:
    """Set as a LocalModel's `observer`."""

    def __init__(self):
        self._rows = {}

    def __call__(self, request, logits):
        self._rows.setdefault(request.key, []).append(logits.float().clone())

    def __len__(self):
        return len(self._rows)

    def of(self, request):
        return torch.stack(self._rows[request.key])
