"""The plain twin of `--model bac`: one stock `generate` call for each request, sharing none of its code."""

import torch
import transformers as hf

# Twins are compared on a GPU if there is one, and in float32, which is not the default there.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EXACT = {"device": DEVICE, "dtype": "float32"}


def load_plain(pretrained, device=DEVICE, dtype="float32"):
    return hf.AutoModelForImageTextToText.from_pretrained(pretrained, dtype=dtype, use_kernels=False).to(device)


class PlainModel:
    def __init__(self, pretrained, model=None, device=DEVICE, dtype="float32", **image_options):
        self.processor = hf.AutoProcessor.from_pretrained(pretrained)
        self.model = (model.to(device) if model else load_plain(pretrained, device, dtype)).eval()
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
        ).to(self.model.device, self.model.dtype)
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


def plain_example(processor, images, prompt, reply, **image_options):
    """As fine-tuning guides make one: the whole conversation through the chat template, with labels on the reply."""
    user = {
        "role": "user",
        "content": [*({"type": "image", "image": i} for i in images), {"type": "text", "text": prompt}],
    }
    said = {"role": "assistant", "content": [{"type": "text", "text": reply}]}
    chats = [
        processor.apply_chat_template(turns, add_generation_prompt=len(turns) == 1) for turns in ([user], [user, said])
    ]
    asked, answered = (processor.tokenizer.encode(chat, add_special_tokens=False) for chat in chats)
    has_start = chats[1].startswith(processor.tokenizer.bos_token or "\0")
    whole = processor(
        text=chats[1:], images=[images], return_tensors="pt", add_special_tokens=not has_start, **image_options
    )
    labels = whole["input_ids"].clone()
    labels[:, : len(asked) - len(answered)] = -100
    labels[:, -1] = -100  # the line break after the end token
    return hf.BatchFeature({**whole, "labels": labels})


def plain_trainer(tuned, examples, folder, batch, device="cpu", **arguments):
    """The stock Trainer, over `examples` in their order. Each is a function that makes one."""
    usual = {"lr_scheduler_type": "cosine", "num_train_epochs": 1, "save_strategy": "no", "disable_tqdm": True}
    settings = hf.TrainingArguments(
        str(folder),
        per_device_train_batch_size=1,
        gradient_accumulation_steps=batch,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        use_cpu=device == "cpu",
        **usual | arguments,
    )
    settings._n_gpu = min(settings.n_gpu, 1)
    trainer = hf.Trainer(tuned, settings, data_collator=lambda made: made[0](), train_dataset=examples)
    trainer.remove_callback(hf.PrinterCallback)
    return trainer
